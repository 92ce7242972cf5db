package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A table is a watched table as the catalog has it.
type table struct {
	*source.Table
	oid         uint32
	partitioned bool
	types       []uint32 // of the columns, with domains resolved
}

func (t *table) quoted() string { return quote(t.Schema, t.Name) }

// dialect adds each value that it spells to params.
func (t *table) dialect(params *[][]byte) source.Dialect {
	column := func(i int) string { return quote(t.Columns[i].Name) }
	return source.Dialect{
		Table: t.quoted(), Select: column, Compare: column, NullsLast: true,
		Value: func(i int, value []byte) string {
			if t.Columns[i].Kind == source.Binary {
				value = hex.AppendEncode([]byte(`\x`), value)
			}
			*params = append(*params, value)
			return "$" + strconv.Itoa(len(*params))
		},
	}
}

// An exact match comes first, then the one that an unquoted name would mean.
const tableQuery = `
SELECT c.oid, n.nspname, c.relname, c.relkind IN ('r', 'p'), c.relkind = 'p', greatest(c.reltuples, 0)::bigint
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND (lower(n.nspname || '.' || c.relname) = lower($1) OR lower(c.relname) = lower($1) AND pg_table_is_visible(c.oid))
ORDER BY $1 IN (c.relname::text, n.nspname || '.' || c.relname) DESC, c.relname DESC
LIMIT 1`

// strayQuery finds a part of a table whose rows the log would not give as the
// table's. Unlike pg_partition_tree, it does not wait for a migration's lock.
const strayQuery = `
WITH RECURSIVE part(oid) AS (SELECT $1::oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = oid)
SELECT oid::regclass::text, inherits, relkind = 'f'
FROM part JOIN pg_class USING (oid), LATERAL (SELECT oid <> $1 AND NOT relispartition) AS child(inherits)
WHERE inherits OR relkind = 'f' OR relkind = 'r' AND relpersistence <> 'p'
ORDER BY 2 DESC, 1 LIMIT 1`

const columnQuery = `
WITH RECURSIVE base(attnum, type) AS (
    SELECT attnum, atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, typbasetype FROM base JOIN pg_type ON oid = type WHERE typtype = 'd')
SELECT a.attname, base.type, t.typname, a.attnotnull, a.atthasdef, a.attgenerated <> '',
       coalesce((SELECT array_position(conkey, a.attnum) FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'), 0)
FROM base JOIN pg_type t ON t.oid = base.type AND t.typtype <> 'd'
JOIN pg_attribute a ON a.attrelid = $1 AND a.attnum = base.attnum
ORDER BY a.attnum`

// findTable returns the table, or nil, and what is wrong with it.
func (db *Database) findTable(ctx context.Context, name string) (*table, error) {
	t := &table{Table: &source.Table{}}
	var ordinary bool
	found, err := db.queryRow(ctx, tableQuery, []any{name}, &t.oid, &t.Schema, &t.Name, &ordinary, &t.partitioned, &t.EstimatedRows)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, db.missingTable(ctx, name)
	case !ordinary:
		return nil, problem.New("%s is a view or a foreign table, whose rows are not in the log", t).
			WithFix("name the table that the application inserts into")
	}
	if err := db.readColumns(ctx, t); err != nil {
		return nil, err
	}
	return t, db.checkParts(ctx, t)
}

func (db *Database) checkParts(ctx context.Context, t *table) error {
	var part string
	var inherits, foreign bool
	found, err := db.queryRow(ctx, strayQuery, []any{t.oid}, &part, &inherits, &foreign)
	if !found || db.opts.WithoutLog && !inherits { // whose keys are not unique, so a clean-up could hit another's row
		return err
	}
	reset := fmt.Sprintf("then, if the source has missed rows there, run `cdc checkpoint reset %s --from rows`", db.opts.Name)
	switch {
	case inherits:
		return problem.New("%s inherits from %s, and its rows would be missed", part, t).
			WithFix("use declarative partitioning, or list each child as a table in place of the parent")
	case foreign:
		return problem.New("%s is a foreign table, so the rows of %s that go there are not in the log", part, t).
			WithFix("replace it with an ordinary partition; %s", reset)
	default:
		return problem.New("%s is unlogged, so the rows of %s that go there are not in the log", part, t).
			WithFix("ALTER TABLE %s SET LOGGED; %s", part, reset)
	}
}

func (db *Database) readColumns(ctx context.Context, t *table) error {
	var (
		column    source.Column
		typ       uint32
		generated bool
		keyPlace  int
		keyPlaces []int
	)
	err := db.query(ctx, columnQuery, []any{t.oid}, []any{&column.Name, &typ, &column.Type, &column.NotNull, &column.HasDefault, &generated, &keyPlace}, func() {
		if column.Kind, column.Unreadable = kindOf(typ), ""; generated && !db.opts.WithoutLog {
			column.Unreadable = "is a generated column, which logical replication leaves out"
		}
		if keyPlace > 0 {
			t.PrimaryKey = append(t.PrimaryKey, len(t.Columns))
		}
		t.Columns, t.types, keyPlaces = append(t.Columns, column), append(t.types, typ), append(keyPlaces, keyPlace)
	})
	slices.SortFunc(t.PrimaryKey, func(a, b int) int { return keyPlaces[a] - keyPlaces[b] })
	return err
}

func (db *Database) missingTable(ctx context.Context, name string) error {
	others, err := db.List(ctx)
	if err != nil {
		return err
	}
	return source.MissingTable(db.config.Database, name, others)
}

// List implements source.Database. A partition is read as part of its parent.
func (db *Database) List(ctx context.Context) (all []source.Listed, err error) {
	const sql = `
SELECT n.nspname, c.relname, coalesce(pg_table_is_visible(c.oid), false) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^pg_|^information_schema$'`
	var t source.Listed
	err = db.query(ctx, sql, nil, []any{&t.Schema, &t.Name, &t.Default}, func() { all = append(all, t) })
	return all, err
}

// Ignore implements source.Database.
func (db *Database) Ignore(unwanted *source.Table) {
	db.tables = slices.DeleteFunc(db.tables, func(t *table) bool { return t.Table == unwanted })
}
