http:
  listen: ":8420"
  token: ${CONSOLE_TOKEN}
sink:
  rocketmq: {name_servers: "rocketmq-names:9876"}
sources:
  - name: rocketmq-shop
    url: ${MYSQL_URL}
    tables:
      - name: domain_event
        columns: {key: payload.order_id}
