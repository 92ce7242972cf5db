// Package outbox appends events to a table, within the transaction that makes them true.
// If that commits, cdc publishes them. If it rolls back, they never were.
package outbox

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/propagation"

	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/internal/dialect"
)

// An Event is what there is to say of an event before it is written.
type Event struct {
	// Type is required, as in "order.created".
	Type string
	// Key is required, unless the table has no column for it. Events with the same key keep their order.
	Key string
	// Payload is required. A [json.RawMessage] or a []byte is JSON already, and anything else is encoded.
	Payload any

	SchemaVersion string // by default "1.0"
	Tags          []string
	// ID is by default a new UUIDv7. Receivers take two events with the same one for a repeat.
	ID string
	// Time is by default now.
	Time time.Time
}

// Options describes the table. The zero value is for [PostgresTable] and [MySQLTable].
type Options struct {
	// Table is "domain_event" by default, and may be qualified. Its case counts.
	Table   string
	Columns Columns
	// Schemas, if set, refuses an event before it is written.
	Schemas event.Schemas
}

// An Outbox is an event table. It is safe for concurrent use.
type Outbox struct {
	dialect dialect.Dialect
	table   string
	columns Columns
	schemas event.Schemas
}

// Postgres returns the outbox for a table in PostgreSQL.
func Postgres(opts Options) *Outbox { return newOutbox(dialect.Postgres, opts) }

// MySQL returns the outbox for a table in MySQL 8.0.19 or later.
func MySQL(opts Options) *Outbox { return newOutbox(dialect.MySQL, opts) }

func newOutbox(d dialect.Dialect, opts Options) *Outbox {
	return &Outbox{d, cmp.Or(opts.Table, DefaultTable), opts.Columns.WithDefaults(), opts.Schemas}
}

// A Tx is a [sql.Tx], or a library's wrapper around one. A [sql.DB] is none, so an event cannot leave its transaction by mistake.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Commit() error
}

// Append writes an event in tx, with the trace context of ctx, and returns it. An error
// that wraps [event.ErrInvalid] comes before anything is sent, and leaves tx usable.
func (o *Outbox) Append(ctx context.Context, tx Tx, e Event) (event.Event, error) {
	return o.append(ctx, e, func(statement string, args []any) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

// AppendPGX is [Outbox.Append] for a transaction of pgx.
func (o *Outbox) AppendPGX(ctx context.Context, tx pgx.Tx, e Event) (event.Event, error) {
	return o.append(ctx, e, func(statement string, args []any) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	})
}

func (o *Outbox) append(ctx context.Context, draft Event, exec func(string, []any) error) (event.Event, error) {
	e, err := o.complete(ctx, draft)
	if err == nil {
		err = exec(o.insert(e))
	}
	if err != nil {
		return event.Event{}, fmt.Errorf("outbox: appending %q to %s: %w", draft.Type, o.table, err)
	}
	return e, nil
}

func (o *Outbox) complete(ctx context.Context, draft Event) (e event.Event, err error) {
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	e = event.Event{
		ID: draft.ID, Type: draft.Type, SchemaVersion: cmp.Or(draft.SchemaVersion, "1.0"), Key: draft.Key, Tags: draft.Tags,
		Timestamp: cmp.Or(draft.Time, time.Now()).UTC().Truncate(time.Microsecond), Traceparent: trace["traceparent"],
	}
	if e.ID == "" {
		e.ID = uuid.Must(uuid.NewV7()).String() // crypto/rand does not fail
	}
	if e.Payload, err = encode(draft.Payload); err != nil {
		return e, err
	}
	if err := cmp.Or(e.Validate(), o.columns.canHold(e)); err != nil || o.schemas == nil {
		return e, err
	}
	return e, o.schemas.Validate(ctx, e)
}

func encode(payload any) (json.RawMessage, error) {
	switch text := payload.(type) {
	case nil:
		return nil, event.Invalid("it has no Payload; give struct{}{} for an empty one")
	case json.RawMessage:
		return text, nil
	case []byte:
		return text, nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(payload); err != nil {
		return nil, event.Invalid("its Payload cannot be encoded: %w", err)
	}
	return bytes.TrimSpace(text.Bytes()), nil
}

func (o *Outbox) insert(e event.Event) (statement string, args []any) {
	var names []string
	add := func(column string, value any) {
		if column != None && value != "" { // so a table needs no column for what its events never have
			names, args = append(names, o.dialect.Quote(column)), append(args, value)
		}
	}
	add(o.columns.ID, e.ID)
	add(o.columns.Type, e.Type)
	add(o.columns.Key, e.Key)
	add(o.columns.SchemaVersion, e.SchemaVersion)
	add(o.columns.Payload, string(e.Payload))
	add(o.columns.Tags, strings.Join(e.Tags, ","))
	add(o.columns.Traceparent, e.Traceparent)
	add(o.columns.Time, o.dialect.Time(e.Timestamp))
	return "INSERT INTO " + o.dialect.Quote(o.table) + " (" + strings.Join(names, ", ") + ") VALUES " + o.dialect.Values(1, len(args)), args
}
