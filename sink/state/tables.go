package state

import (
	"context"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// Version is the format of the tables. Every later build must read it.
const Version = 1

// A term counts the claims of a source, and a redelivery those of its dead letters. The times are the database's, in microseconds.
var tables = []string{
	`CREATE TABLE IF NOT EXISTS cdc_state (source VARCHAR(255) PRIMARY KEY, format INT NOT NULL, term BIGINT NOT NULL DEFAULT 0, ` +
		`redelivery BIGINT NOT NULL DEFAULT 0, checkpoint {bytes}, owner VARCHAR(255), lease VARCHAR(64), lease_until BIGINT NOT NULL DEFAULT 0, report {bytes}){engine}`,
	`CREATE TABLE IF NOT EXISTS cdc_dead_letter (source VARCHAR(255) NOT NULL, place BIGINT NOT NULL {counter}, ` +
		`record_key {bytes}, headers {bytes}, value {bytes}, PRIMARY KEY (place), UNIQUE (source, place)){engine}`,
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

func (d *Database) refusal(why string) error {
	return problem.New("cdc cannot keep its state in the database: %s", why).
		WithFix("set state.url to another database, or grant SELECT, INSERT, UPDATE and DELETE on these tables: %s;", d.spell(strings.Join(tables, "; ")))
}
