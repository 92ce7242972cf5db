http:
  listen: ":8420"
  token: ${CONSOLE_TOKEN}
sink:
  pulsar: {url: "pulsar://pulsar:6650"}
sources:
  - name: pulsar-shop
    url: ${MYSQL_URL}
    tables:
      - name: domain_event
        columns: {key: payload.order_id}
