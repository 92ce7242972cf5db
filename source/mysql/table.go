package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/column"
)

// A table is a watched table as information_schema has it.
type table struct {
	*source.Table
	columns []column.Definition
	layouts map[string][]string
}

func quoted(t *source.Table) string { return column.Quote(t.Schema) + "." + column.Quote(t.Name) }

func describe(schema, name string, columns []column.Definition) *source.Table {
	t := &source.Table{Schema: schema, Name: name}
	for _, c := range columns {
		t.Columns = append(t.Columns, c.Describe())
	}
	return t
}

// List implements source.Database.
func (db *Database) List(ctx context.Context) ([]source.Listed, error) {
	return db.list(ctx, "'BASE TABLE'")
}

// list returns the tables of some types, in the schemas that the options may mean.
func (db *Database) list(ctx context.Context, types string) (all []source.Listed, err error) {
	schemas, args := "?", []any{db.target.database}
	for _, t := range db.opts.Tables {
		if schema, _, qualified := strings.Cut(t.Name, "."); qualified && source.IsPattern(schema) {
			schemas, args = "TABLE_SCHEMA", nil
			break
		} else if qualified {
			schemas, args = schemas+", ?", append(args, schema)
		}
	}
	result, err := db.conn.query(ctx, `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_TYPE IN (`+types+`)
		AND TABLE_SCHEMA IN (`+schemas+`) AND TABLE_SCHEMA NOT IN ('mysql', 'sys', 'performance_schema')`, args...)
	if err != nil {
		return nil, fmt.Errorf("listing the tables: %w", err)
	}
	for row := range result.RowNumber() {
		t := source.Table{Schema: text(result, row, 0), Name: text(result, row, 1)}
		all = append(all, source.Listed{Table: t, Default: strings.EqualFold(t.Schema, db.target.database)})
	}
	return all, nil
}

func (db *Database) findTables(ctx context.Context, catalog *source.Catalog) error {
	visible, err := db.list(ctx, "'BASE TABLE', 'VIEW'")
	if err != nil {
		return err
	}
	db.tables = nil
	return catalog.Resolve(ctx, db.opts.names(), db, func(entry int, name string) (*source.Table, error) {
		t, err := db.findTable(ctx, name, visible)
		if t == nil {
			return nil, err
		}
		t.layouts, db.tables = db.opts.Tables[entry].Layouts, append(db.tables, t)
		return t.Table, err
	})
}

// findTable returns the table, or nil, and what is wrong with it.
func (db *Database) findTable(ctx context.Context, name string, visible []source.Listed) (*table, error) {
	found, err := db.resolve(ctx, name, visible)
	if err != nil {
		return nil, err
	}
	// With a grant on some columns only, information_schema would show those alone.
	if _, err := db.conn.query(ctx, "SELECT * FROM "+quoted(found)+" LIMIT 0"); denied(err) {
		return nil, db.unreadable(found)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", found, err)
	}
	t := &table{}
	if t.columns, err = db.listColumns(ctx, found); err != nil {
		return nil, err
	}
	t.Table = describe(found.Schema, found.Name, t.columns)
	t.EstimatedRows = found.EstimatedRows

	if err := db.readConstraints(ctx, t); err != nil {
		return nil, err
	}
	return t, db.checkEngine(ctx, t.Table)
}

// readConstraints adds what the binlog has no use for.
func (db *Database) readConstraints(ctx context.Context, t *table) error {
	key, err := db.conn.query(ctx, `SELECT COLUMN_NAME FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX`, t.Schema, t.Name)
	if err != nil {
		return fmt.Errorf("reading the primary key of %s: %w", t, err)
	}
	for row := range key.RowNumber() {
		t.PrimaryKey = append(t.PrimaryKey, t.Find(text(key, row, 0)))
	}
	if slices.Contains(t.PrimaryKey, -1) {
		return fmt.Errorf("%s changed while it was being inspected", t)
	}
	traits, err := db.conn.query(ctx, `SELECT COLUMN_NAME, IS_NULLABLE, IF(COLUMN_DEFAULT IS NULL, 'NO', 'YES') FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?`, t.Schema, t.Name)
	if err != nil {
		return fmt.Errorf("reading the columns of %s: %w", t, err)
	}
	for row := range traits.RowNumber() {
		if i := t.Find(text(traits, row, 0)); i >= 0 {
			t.Columns[i].NotNull, t.Columns[i].HasDefault = text(traits, row, 1) == "NO", text(traits, row, 2) == "YES"
		}
	}
	for i, c := range t.columns {
		t.Columns[i].Type = c.Type
	}
	return nil
}

// resolve finds a configured name: an exact match, or else one in another case.
func (db *Database) resolve(ctx context.Context, name string, visible []source.Listed) (*source.Table, error) {
	schema, bare, qualified := strings.Cut(name, ".")
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, t := range visible {
			if same(t.Schema, db.target.database) && same(t.Name, name) || same(t.String(), name) {
				return &t.Table, db.estimateRows(ctx, &t.Table)
			}
		}
	}

	// A table that the account may not read is not listed either.
	meant := &source.Table{Schema: db.target.database, Name: name}
	if qualified {
		meant = &source.Table{Schema: schema, Name: bare}
	}
	missing := source.MissingTable(meant.Schema, name, visible)
	if err := db.conn.exec(ctx, touch(meant)); denied(err) && len(visible) == 0 {
		return nil, db.unreadable(meant)
	} else if denied(err) {
		missing.Fix += ": " + db.unreadable(meant).Fix
	}
	return nil, missing
}

func (db *Database) estimateRows(ctx context.Context, t *source.Table) error {
	result, err := db.conn.query(ctx, `SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?`, t.Schema, t.Name)
	if err == nil {
		t.EstimatedRows, _ = result.GetInt(0, 0)
	}
	return err
}

func denied(err error) bool {
	code := serverError(err).Code
	return code == mysql.ER_TABLEACCESS_DENIED_ERROR || code == mysql.ER_COLUMNACCESS_DENIED_ERROR || code == mysql.ER_DBACCESS_DENIED_ERROR
}

func (db *Database) unreadable(t *source.Table) *problem.Problem {
	return problem.New("the account may not read all of %s, or there is no such table", t).
		WithFix("GRANT SELECT ON %s TO %s;", quoted(t), db.account())
}

func (db *Database) listColumns(ctx context.Context, t *source.Table) ([]column.Definition, error) {
	defer db.conn.closeWhenDone(ctx)()
	db.conn.mu.Lock()
	defer db.conn.mu.Unlock()
	columns, err := column.List(db.conn.Conn, t.Schema, t.Name)
	if errors.Is(err, column.ErrHidden) {
		return nil, db.unreadable(t)
	} else if err != nil {
		return nil, fmt.Errorf("reading the columns of %s: %w", t, err)
	}
	return columns, nil
}

// checkEngine refuses a table whose rows are logged even when their transaction rolls back.
func (db *Database) checkEngine(ctx context.Context, t *source.Table) error {
	result, err := db.conn.query(ctx, `SELECT COALESCE(t.ENGINE, 'a view') FROM information_schema.TABLES t
		LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
		WHERE t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ? AND NOT (e.TRANSACTIONS <=> 'YES' OR t.ENGINE <=> 'BLACKHOLE')`, t.Schema, t.Name)
	switch {
	case err != nil:
		return fmt.Errorf("reading the engine of %s: %w", t, err)
	case result.RowNumber() == 0:
		return nil
	case text(result, 0, 0) == "a view":
		return problem.New("%s is a view, whose rows are not in the binlog", t).WithFix("name the table that the application inserts into")
	}
	return problem.New("%s uses %s, which keeps rows whose transaction was rolled back", t, text(result, 0, 0)).
		WithFix("ALTER TABLE %s ENGINE = InnoDB;", quoted(t))
}

// Ignore implements source.Database.
func (db *Database) Ignore(unwanted *source.Table) {
	db.tables = slices.DeleteFunc(db.tables, func(t *table) bool { return t.Table == unwanted })
}
