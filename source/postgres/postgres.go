// Package postgres reads committed inserts from PostgreSQL 15 and later, through
// a logical replication slot and the built-in pgoutput plugin.
package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"maps"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// Options describes one source.
type Options struct {
	Name     string
	URL      string
	Password string // if it is not in the URL
	Tables   []TableOptions
	// WithoutLog is for a source that only queries, and so needs no replication.
	WithoutLog bool
	// Publication and Slot name ready-made ones. By default the source makes its own.
	Publication, Slot string
	// ClaimedSlots are those of all the configured sources. Any other of cdc's gets a warning.
	ClaimedSlots []string
	Log          *zap.Logger
}

// TableOptions is a table's name or pattern, or the prefix of log messages.
type TableOptions struct {
	Name     string
	Messages bool
}

func (o Options) names() (names []string) {
	for _, t := range o.Tables {
		names = append(names, t.Name)
	}
	return names
}

// OwnName returns the name of the publication and of the slot that a source makes for itself.
func OwnName(source string) string { return ownPrefix + strings.ReplaceAll(source, "-", "_") }

const ownPrefix = "cdc_"

// A Database is a connection to PostgreSQL.
type Database struct {
	opts              Options
	publication, slot string
	config            *pgx.ConnConfig
	conn              *pgx.Conn // for the catalog; the log and scans get their own
	connMu            sync.Mutex

	server   server                   // set by Inspect
	tables   []*table                 // set by Inspect, without those that are missing
	messages map[string]*source.Table // set by Inspect, by prefix
	released atomic.Pointer[position]
}

var _ source.Database = (*Database)(nil)

// session is what each connection sets, whatever the database or the role says.
var session = map[string]string{
	// These decide how values are spelled.
	"client_encoding": "UTF8", "datestyle": "ISO", "intervalstyle": "postgres", "bytea_output": "hex", "extra_float_digits": "3",
	// Version 18 skips rows with nothing but a warning.
	"client_min_messages": "warning",
	// A policy must fail a scan, and not thin it out.
	"row_security": "off",
	// A first scan takes as long as it takes.
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
	"lock_timeout": "5s",
}

// Open connects to the source's database.
func Open(ctx context.Context, opts Options) (*Database, error) {
	own := OwnName(opts.Name)
	db := &Database{opts: opts, publication: cmp.Or(opts.Publication, own), slot: cmp.Or(opts.Slot, own)}
	var err error
	if db.config, err = parseURL(opts); err != nil {
		return nil, err
	}
	if db.conn, err = pgx.ConnectConfig(ctx, db.config); err != nil {
		return nil, db.explain(err)
	}
	return db, nil
}

func parseURL(opts Options) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(opts.URL)
	if err != nil {
		// Both pgx's error and net/url's quote the URL.
		cause := errors.Unwrap(err)
		if _, quotes := errors.AsType[*url.Error](err); quotes || cause == nil {
			cause = errors.New("it is malformed")
		}
		return nil, problem.New("the url cannot be used: %v", cause).
			WithFix("write it as postgres://user:password@host:5432/database?sslmode=verify-full")
	}
	config.Password = cmp.Or(opts.Password, config.Password)
	config.DialFunc = source.Dial
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary

	params := map[string]string{"application_name": "cdc " + opts.Name}
	for name, value := range config.RuntimeParams {
		params[strings.ToLower(name)] = value // or the server would get two spellings, in no fixed order
	}
	maps.Copy(params, session)
	config.RuntimeParams = params
	return config, nil
}

// rowConfig returns the configuration of a connection that carries rows.
func (db *Database) rowConfig() *pgconn.Config {
	config := db.config.Config.Copy()
	config.RuntimeParams["timezone"] = "UTC" // db.conn keeps the server's zone, to report it
	if db.server.version >= 17_00_00 {
		config.RuntimeParams["transaction_timeout"] = "0"
	}
	return config
}

// replicationConfig returns the configuration of a connection that speaks the replication protocol.
func (db *Database) replicationConfig() *pgconn.Config {
	config := db.rowConfig()
	config.RuntimeParams["replication"] = "database"
	// A busy server answers pings only every half of this, which must be well within DeadAfter.
	config.RuntimeParams["wal_sender_timeout"] = "20s"
	return config
}

// dial opens another connection to the server that db.conn is on. During a
// failover the url may lead to two, and what one says of a slot is not true of the other.
func (db *Database) dial(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, db.explain(err)
	}
	same, err := db.queryRow(ctx, "SELECT FROM pg_stat_activity WHERE pid = $1 AND usename = session_user", []any{conn.PID()})
	if err == nil && !same {
		err = problem.Passing("two connections to %s did not reach the same server", db.addresses()).
			WithFix("let the url lead to one primary at a time, and not through a connection pooler")
	}
	if err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// query runs sql on the catalog connection, and calls each after scanning each row into dest.
func (db *Database) query(ctx context.Context, sql string, args, dest []any, each func()) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	db.connMu.Lock()
	defer db.connMu.Unlock()
	rows, _ := db.conn.Query(ctx, sql, args...) // rows holds the error too
	_, err := pgx.ForEachRow(rows, dest, func() error { each(); return nil })
	return db.explain(err)
}

// queryRow scans the one row that sql may give.
func (db *Database) queryRow(ctx context.Context, sql string, args []any, dest ...any) (found bool, err error) {
	err = db.query(ctx, sql, args, dest, func() { found = true })
	return found, err
}

func (db *Database) exec(ctx context.Context, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	db.connMu.Lock()
	defer db.connMu.Unlock()
	_, err := db.conn.Exec(ctx, sql, args...)
	return err
}

// Close implements source.Database.
func (db *Database) Close() { hangUp(db.conn.PgConn()) }

// hangUp says goodbye if that is quick.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

func quote(name ...string) string { return pgx.Identifier(name).Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Connect opens a connection for database/sql, on which a commit is durable.
func Connect(ctx context.Context, opts Options) (driver.Conn, error) {
	config, err := parseURL(opts)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["synchronous_commit"] = "on"
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	config.RuntimeParams["idle_in_transaction_session_timeout"] = "10s" // a frozen instance must not keep its locks
	conn, err := stdlib.GetConnector(*config).Connect(ctx)
	if err != nil {
		return nil, (&Database{opts: opts, config: config}).explain(err)
	}
	return conn, nil
}
