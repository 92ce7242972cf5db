http:
  listen: ":8420"
  token: ${CONSOLE_TOKEN}
sink:
  redis: {url: "redis://redis:6379"}
sources:
  - name: redis-shop
    url: ${MYSQL_URL}
    tables:
      - name: domain_event
        columns: {key: payload.order_id}
