package state

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// Version is the format of the tables. Every later build must read it.
const Version = 1

// A Database holds the state of any number of sources.
type Database struct {
	pool     *sql.DB
	postgres bool
	created  atomic.Bool
}

// A Connector opens a connection, and explains its own failures.
type Connector func(context.Context) (driver.Conn, error)

// Connect implements driver.Connector.
func (c Connector) Connect(ctx context.Context) (driver.Conn, error) { return c(ctx) }

// Driver implements driver.Connector.
func (Connector) Driver() driver.Driver { return nil }

// NewDatabase returns a PostgreSQL or a MySQL database, and does not reach it.
func NewDatabase(connect Connector, postgres bool) *Database {
	pool := sql.OpenDB(connect)
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	pool.SetConnMaxIdleTime(12 * time.Second) // before the server gives up on one
	return &Database{pool: pool, postgres: postgres}
}

// A term counts the claims of a source, and a redelivery those of its dead letters. The times are the database's, in microseconds.
var tables = []string{
	`CREATE TABLE IF NOT EXISTS cdc_state (source VARCHAR(255) PRIMARY KEY, format INT NOT NULL, term BIGINT NOT NULL DEFAULT 0, ` +
		`redelivery BIGINT NOT NULL DEFAULT 0, checkpoint {bytes}, owner VARCHAR(255), lease VARCHAR(64), lease_until BIGINT NOT NULL DEFAULT 0, report {bytes}){engine}`,
	`CREATE TABLE IF NOT EXISTS cdc_dead_letter (source VARCHAR(255) NOT NULL, place BIGINT NOT NULL {counter}, ` +
		`record_key {bytes}, headers {bytes}, value {bytes}, PRIMARY KEY (place), UNIQUE (source, place)){engine}`,
}

var (
	postgresWords = strings.NewReplacer("{bytes}", "BYTEA", "{counter}", "GENERATED ALWAYS AS IDENTITY", "{engine}", "",
		"{now}", "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint", "{unless there}", "ON CONFLICT DO NOTHING")
	mysqlWords = strings.NewReplacer("{bytes}", "LONGBLOB", "{counter}", "AUTO_INCREMENT", "{engine}", " ENGINE = InnoDB",
		"{now}", "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))", "{unless there}", "ON DUPLICATE KEY UPDATE source = source")
)

// spell puts a statement into the database's dialect.
func (d *Database) spell(statement string) string {
	if !d.postgres {
		return mysqlWords.Replace(statement)
	}
	parts := strings.Split(postgresWords.Replace(statement), "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = fmt.Sprint("$", i, parts[i])
	}
	return strings.Join(parts, "")
}

// A runner is the pool, or a transaction.
type runner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// exec reports whether the statement has found a row.
func (d *Database) exec(ctx context.Context, on runner, statement string, args ...any) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, sink.Timeout)
	defer cancel()
	result, err := on.ExecContext(ctx, d.spell(statement), args...)
	if err != nil {
		return false, d.explain(err)
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// query calls each for every row, once that is in the destinations. Tables that are still to be created have no rows.
func (d *Database) query(ctx context.Context, statement string, args, destinations []any, each func()) error {
	ctx, cancel := context.WithTimeout(ctx, sink.Timeout)
	defer cancel()
	rows, err := d.pool.QueryContext(ctx, d.spell(statement), args...)
	if isMissing(err) {
		return nil
	} else if err != nil {
		return d.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		each()
	}
	return d.explain(rows.Err())
}

func (d *Database) transact(ctx context.Context, work func(*sql.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute) // each statement has a shorter limit
	defer cancel()
	tx, err := d.pool.BeginTx(ctx, nil)
	if err != nil {
		return d.explain(err)
	}
	defer func() { _ = tx.Rollback() }() // it fails after a commit
	if err := work(tx); err != nil {
		return err
	}
	return d.explain(tx.Commit())
}

// rights needs each privilege that cdc does.
var rights = []string{
	"EXPLAIN UPDATE cdc_state SET term = term WHERE source = ''", "EXPLAIN INSERT INTO cdc_state (source, format) VALUES ('', 0)",
	"EXPLAIN DELETE FROM cdc_dead_letter WHERE source = ''", "EXPLAIN INSERT INTO cdc_dead_letter (source) VALUES ('')",
}

// tryRights reports whether the tables are missing, and fails if they cannot be used.
func (d *Database) tryRights(ctx context.Context) (missing bool, err error) {
	for i := 0; i < len(rights) && err == nil; i++ {
		_, err = d.pool.ExecContext(ctx, rights[i])
	}
	if isMissing(err) {
		return true, nil
	}
	return false, d.explain(err)
}

// check fails unless the tables can be used, or created.
func (d *Database) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sink.Timeout)
	defer cancel()
	if missing, err := d.tryRights(ctx); !missing {
		return err
	}
	if !d.postgres { // which checks the privileges as it prepares
		statement, err := d.pool.PrepareContext(ctx, d.spell(tables[0]))
		if err != nil {
			return d.explain(err)
		}
		defer statement.Close()
		return nil
	}
	var may bool
	err := d.pool.QueryRowContext(ctx, "SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)").Scan(&may)
	if err == nil && !may {
		return d.refusal("its user may not create tables")
	}
	return d.explain(err)
}

// enrol makes sure that the source has its row.
func (d *Database) enrol(ctx context.Context, source string) error {
	ctx, cancel := context.WithTimeout(ctx, sink.Timeout)
	defer cancel()
	if !d.created.Load() {
		missing, err := d.tryRights(ctx)
		for i := 0; i < len(tables) && missing && err == nil; i++ {
			_, err = d.exec(ctx, d.pool, tables[i]) // of two at once, one may have to try again
		}
		if d.created.Store(err == nil); err != nil {
			return err
		}
	}
	_, err := d.exec(ctx, d.pool, "INSERT INTO cdc_state (source, format) VALUES (?, ?) {unless there}", source, Version)
	d.created.Store(err == nil)
	return err
}

// codeOf returns PostgreSQL's SQLSTATE or MySQL's number, if err is from either.
func codeOf(err error) string {
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		return said.Code
	} else if said, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprint(said.Number)
	}
	return ""
}

func isMissing(err error) bool { return codeOf(err) == "42P01" || codeOf(err) == "1146" }

func (d *Database) explain(err error) error {
	switch codeOf(err) {
	case "42501", "3F000", "1044", "1142", "1143": // a privilege or a schema is lacking
		return d.refusal(err.Error())
	case "25006", "1290": // it is read-only, as it may be during a failover
		return problem.Passing("cdc cannot keep its state: %v", err).WithFix("set state.url to a database that takes writes")
	}
	return err
}

func (d *Database) refusal(why string) error {
	return problem.New("cdc cannot keep its state in the database: %s", why).
		WithFix("set state.url to another database, or grant SELECT, INSERT, UPDATE and DELETE on these tables: %s;", d.spell(strings.Join(tables, "; ")))
}
