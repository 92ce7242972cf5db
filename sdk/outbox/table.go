package outbox

import (
	"cmp"

	"github.com/cdc/cdc/sdk/event"
)

// DefaultTable is the name of the table that [PostgresTable] and [MySQLTable] create.
const DefaultTable = "domain_event"

// PostgresTable creates a table that this package and cdc both take without options.
const PostgresTable = `CREATE TABLE domain_event (
    id             BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_id       UUID NOT NULL DEFAULT gen_random_uuid(),
    event_type     TEXT NOT NULL,
    aggregate_id   TEXT NOT NULL, -- events with the same one keep their order
    schema_version TEXT NOT NULL DEFAULT '1.0',
    payload        JSONB NOT NULL,
    tags           TEXT,
    traceparent    TEXT,
    created_at     TIMESTAMPTZ NOT NULL DEFAULT now(),
    published_at   TIMESTAMPTZ
);
`

// MySQLTable is [PostgresTable] for MySQL.
const MySQLTable = `CREATE TABLE domain_event (
    id             BIGINT AUTO_INCREMENT PRIMARY KEY,
    event_id       CHAR(36) NOT NULL DEFAULT (UUID()),
    event_type     VARCHAR(255) NOT NULL,
    aggregate_id   VARCHAR(255) NOT NULL, -- events with the same one keep their order
    schema_version VARCHAR(32) NOT NULL DEFAULT '1.0',
    payload        JSON NOT NULL,
    tags           TEXT,
    traceparent    CHAR(55),
    created_at     TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    published_at   TIMESTAMP(6) NULL
);
`

// None is the name of a column that a table does not have.
const None = "-"

// Columns names a table's columns, where they differ from the defaults. Their case counts.
type Columns struct {
	ID            string // event_id
	Type          string // event_type
	Payload       string // payload
	Key           string // aggregate_id, or None
	SchemaVersion string // schema_version, or None
	Tags          string // tags, or None; comma-separated text
	Traceparent   string // traceparent, or None
	Time          string // created_at, or None
}

// WithDefaults returns c with a name for every column.
func (c Columns) WithDefaults() Columns {
	return Columns{
		ID: cmp.Or(c.ID, "event_id"), Type: cmp.Or(c.Type, "event_type"), Payload: cmp.Or(c.Payload, "payload"),
		Key: cmp.Or(c.Key, "aggregate_id"), SchemaVersion: cmp.Or(c.SchemaVersion, "schema_version"), Tags: cmp.Or(c.Tags, "tags"),
		Traceparent: cmp.Or(c.Traceparent, "traceparent"), Time: cmp.Or(c.Time, "created_at"),
	}
}

// canHold fails if a receiver would miss something of e.
func (c Columns) canHold(e event.Event) error {
	switch {
	case e.Key == "" && c.Key != None:
		return event.Invalid("it has no Key; give the id of what it is about")
	case len(e.Tags) > 0 && c.Tags == None:
		return event.Invalid("it has Tags, and the table has no column for them")
	case e.SchemaVersion != "1.0" && c.SchemaVersion == None:
		return event.Invalid("it has the SchemaVersion %.32q, and the table has no column for that", e.SchemaVersion)
	}
	return nil
}
