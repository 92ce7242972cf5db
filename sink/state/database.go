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
