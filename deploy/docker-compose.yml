# cdc alone, for your own database and Kafka. Name your source and its tables in
# cdc.yaml, and set the variables in a .env file beside this one.
name: cdc

services:
  cdc:
    build: ..
    environment:
      KAFKA_BROKERS: ${KAFKA_BROKERS:?set it in deploy/.env, as HOST:PORT,HOST:PORT}
      DATABASE_URL: ${DATABASE_URL:?set it in deploy/.env, as postgres://USER@HOST:5432/DATABASE or mysql://USER@HOST:3306/DATABASE}
      DB_PASSWORD: ${DB_PASSWORD:?set it in deploy/.env, between single quotes}
      CONSOLE_TOKEN: ${CONSOLE_TOKEN:-} # without one the console stays shut
    volumes:
      - ./cdc.yaml:/etc/cdc/cdc.yaml:ro
      - /tmp # for what reconciling spills
    ports: ["127.0.0.1:8420:8420"]
    extra_hosts: ["host.docker.internal:host-gateway"] # the name of this machine, for servers that run on it
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8420/readyz"]
      interval: 5s
      start_period: 1m
