package consumer

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/cdc/cdc/sdk/internal/dialect"
)

// A Database is where handlers write, in transactions of the type Tx.
type Database[Tx any] struct {
	dialect dialect.Dialect
	begin   func(context.Context) (transaction[Tx], error)
}

type transaction[Tx any] struct {
	own              Tx
	exec             func(statement string, args ...any) (affected int64, err error)
	commit, rollback func() error
}

// Postgres is PostgreSQL through database/sql. Let db keep as many idle connections as there are workers.
func Postgres(db *sql.DB) Database[*sql.Tx] { return standard(dialect.Postgres, db) }

// MySQL is MySQL 8.0.17 or later. Let db keep as many idle connections as there are workers.
func MySQL(db *sql.DB) Database[*sql.Tx] { return standard(dialect.MySQL, db) }

func standard(d dialect.Dialect, db *sql.DB) Database[*sql.Tx] {
	return Database[*sql.Tx]{d, func(ctx context.Context) (transaction[*sql.Tx], error) {
		tx, err := db.BeginTx(ctx, nil)
		exec := func(statement string, args ...any) (int64, error) {
			result, err := tx.ExecContext(ctx, statement, args...)
			if err != nil {
				return 0, err
			}
			return result.RowsAffected()
		}
		return transaction[*sql.Tx]{tx, exec, tx.Commit, tx.Rollback}, err
	}}
}

// PGX is PostgreSQL through pgx. Let the pool have as many connections as there are workers.
func PGX(pool *pgxpool.Pool) Database[pgx.Tx] {
	return Database[pgx.Tx]{dialect.Postgres, func(ctx context.Context) (transaction[pgx.Tx], error) {
		tx, err := pool.Begin(ctx)
		exec := func(statement string, args ...any) (int64, error) {
			tag, err := tx.Exec(ctx, statement, args...)
			return tag.RowsAffected(), err
		}
		return transaction[pgx.Tx]{tx, exec, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }}, err
	}}
}

// run commits some statements, and returns how many rows the last has affected. If err is set,
// connected says whether the database was there to refuse them.
func (db Database[Tx]) run(ctx context.Context, args []any, statements ...string) (affected int64, connected bool, err error) {
	tx, err := db.begin(ctx)
	if err != nil {
		return 0, false, err
	}
	for _, statement := range statements {
		if affected, err = tx.exec(statement, args...); err != nil {
			return 0, tx.rollback() == nil, err
		}
	}
	return affected, false, tx.commit()
}
