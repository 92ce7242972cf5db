http:
  listen: ":8420" # every interface of the container
  token: ${CONSOLE_TOKEN}
sink:
  kafka:
    brokers: ${KAFKA_BROKERS}
sources:
  - name: order-service # choose it once: it names the topic, the slot and the checkpoint
    url: ${DATABASE_URL}
    password: ${DB_PASSWORD}
    tables:
      - name: domain_event
