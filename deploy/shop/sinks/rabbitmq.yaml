http:
  listen: ":8420"
  token: ${CONSOLE_TOKEN}
sink:
  rabbitmq: {url: "amqp://cdc:cdc-secret@rabbitmq:5672"}
sources:
  - name: rabbitmq-shop
    url: ${MYSQL_URL}
    tables:
      - name: domain_event
        columns: {key: payload.order_id}
