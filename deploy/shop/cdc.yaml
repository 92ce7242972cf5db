http:
  listen: ":8420" # every interface of the container
  token: ${CONSOLE_TOKEN}
sink:
  kafka:
    brokers: ${KAFKA_BROKERS}
sources:
  - name: postgres-shop
    url: ${POSTGRES_URL}
    tables:
      - name: domain_event
        columns: {key: payload.order_id}
  - name: mysql-shop
    url: ${MYSQL_URL}
    tables:
      - name: domain_event
        columns: {key: payload.order_id}
