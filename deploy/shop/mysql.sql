CREATE TABLE orders (
    id           VARCHAR(36) PRIMARY KEY,
    total_amount DECIMAL(12, 2) NOT NULL,
    status       VARCHAR(20) NOT NULL
);

CREATE TABLE domain_event (
    id           BIGINT AUTO_INCREMENT PRIMARY KEY,
    event_type   VARCHAR(255) NOT NULL,
    payload      JSON NOT NULL,
    created_at   TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    published_at TIMESTAMP(6) NULL
);

CREATE USER cdc IDENTIFIED BY 'cdc-secret';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc;
GRANT SELECT, LOCK TABLES ON shop.* TO cdc;

-- With a sink other than Kafka, cdc keeps its state here.
GRANT CREATE, INSERT, UPDATE, DELETE ON shop.cdc_state TO cdc;
GRANT CREATE, INSERT, UPDATE, DELETE ON shop.cdc_dead_letter TO cdc;
