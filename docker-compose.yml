# A whole stack to try cdc on: `docker compose up`. Its passwords are public, so
# its ports are open to this machine alone. For your own servers, see deploy/.
# The console is at http://127.0.0.1:8420/#token=console-secret
name: cdc-shop

x-cdc: &cdc
  build: .
  environment:
    CONSOLE_TOKEN: console-secret
    KAFKA_BROKERS: kafka:19092
    POSTGRES_URL: postgres://cdc:cdc-secret@postgres:5432/shop
    MYSQL_URL: mysql://cdc:cdc-secret@mysql:3306/shop
  volumes:
    - ./deploy/shop/cdc.yaml:/etc/cdc/cdc.yaml:ro
    - /tmp # for what reconciling spills
  read_only: true
  cap_drop: [ALL]

services:
  cdc:
    <<: *cdc
    ports: ["127.0.0.1:8420:8420"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8420/readyz"]
      interval: 5s
      start_period: 1m
    depends_on:
      postgres: {condition: service_healthy}
      mysql: {condition: service_healthy}
      kafka: {condition: service_healthy}

  # Prints each envelope as a consumer sees it.
  events:
    <<: *cdc
    command: [tail, --from-beginning]
    depends_on:
      cdc: {condition: service_healthy}

  # Each database image runs the SQL files once, on a temporary server that has
  # no TCP port. The health checks use TCP, so they wait for the real one.
  postgres:
    image: postgres:18
    attach: false
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=1GB]
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: admin-secret
    ports: ["127.0.0.1:15432:5432"]
    volumes:
      - postgres:/var/lib/postgresql # from version 18 on, no longer its data folder
      - ./deploy/shop/postgres.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro
      - ./deploy/shop/orders.sql:/docker-entrypoint-initdb.d/2-orders.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 2m

  mysql:
    image: mysql:8.4
    attach: false
    environment:
      MYSQL_DATABASE: shop
      MYSQL_ROOT_PASSWORD: admin-secret
    ports: ["127.0.0.1:13306:3306"]
    volumes:
      - mysql:/var/lib/mysql
      - ./deploy/shop/mysql.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro
      - ./deploy/shop/orders.sql:/docker-entrypoint-initdb.d/2-orders.sql:ro
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --user=root, --password=admin-secret]
      interval: 5s
      start_period: 5m

  kafka:
    image: apache/kafka:4.4.0
    attach: false
    environment:
      CLUSTER_ID: Y2RjLXNob3AtY29tcG9zZQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A client goes on to the address that its listener advertises, so the
      # containers and the host need a listener each.
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      # By default these ask for three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      start_period: 2m

  # The other sinks, each with a cdc of its own: `docker compose up cdc-redis`.
  cdc-redis:
    <<: *cdc
    profiles: [redis]
    volumes: ["./deploy/shop/sinks/redis.yaml:/etc/cdc/cdc.yaml:ro", /tmp]
    depends_on: {mysql: {condition: service_healthy}, redis: {condition: service_started}}

  redis:
    image: redis:8.8
    profiles: [redis]
    attach: false
    command: [redis-server, --appendonly, "yes", --appendfsync, always]
    ports: ["127.0.0.1:16379:6379"]

  cdc-rabbitmq:
    <<: *cdc
    profiles: [rabbitmq]
    volumes: ["./deploy/shop/sinks/rabbitmq.yaml:/etc/cdc/cdc.yaml:ro", /tmp]
    depends_on: {mysql: {condition: service_healthy}, rabbitmq: {condition: service_started}}

  rabbitmq:
    image: rabbitmq:4.2-management
    profiles: [rabbitmq]
    attach: false
    hostname: rabbitmq # its data is kept under that name
    environment:
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: -rabbit load_definitions "/etc/rabbitmq/definitions.json"
    volumes: ["./deploy/shop/sinks/rabbitmq.json:/etc/rabbitmq/definitions.json:ro"]
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]

  cdc-rocketmq:
    <<: *cdc
    profiles: [rocketmq]
    volumes: ["./deploy/shop/sinks/rocketmq.yaml:/etc/cdc/cdc.yaml:ro", /tmp]
    depends_on: {mysql: {condition: service_healthy}, rocketmq: {condition: service_started}}

  rocketmq-names:
    image: apache/rocketmq:5.5.1
    profiles: [rocketmq]
    attach: false
    command: [sh, mqnamesrv]

  rocketmq:
    image: apache/rocketmq:5.5.1
    profiles: [rocketmq]
    attach: false
    command: [sh, mqbroker, -n, "rocketmq-names:9876"]
    depends_on: [rocketmq-names]

  cdc-pulsar:
    <<: *cdc
    profiles: [pulsar]
    volumes: ["./deploy/shop/sinks/pulsar.yaml:/etc/cdc/cdc.yaml:ro", /tmp]
    depends_on: {mysql: {condition: service_healthy}, pulsar: {condition: service_started}}

  pulsar:
    image: apachepulsar/pulsar:4.2.4
    profiles: [pulsar]
    attach: false
    command: [bin/pulsar, standalone, -nfw, -nss, --advertised-address, pulsar]

volumes:
  postgres:
  mysql:
  kafka:
