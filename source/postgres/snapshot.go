package postgres

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A snapshot is a read-only transaction on a connection of its own.
type snapshot struct {
	db     *Database
	conn   *pgconn.PgConn
	tables []*table
}

// Snapshot implements source.Database.
func (db *Database) Snapshot(ctx context.Context, tables []*source.Table) (source.Snapshot, error) {
	view, err := db.snapshot(ctx, tables, "")
	if err != nil {
		return nil, err
	}
	return view, nil
}

// snapshot imports the exported snapshot, or takes a new one if that is "".
func (db *Database) snapshot(ctx context.Context, tables []*source.Table, exported string) (*snapshot, error) {
	conn, err := db.dial(ctx, db.scanConfig())
	if err != nil {
		return nil, err
	}
	view := &snapshot{db: db, conn: conn, tables: slices.DeleteFunc(slices.Clone(db.tables), func(t *table) bool {
		return !slices.Contains(tables, t.Table)
	})}
	if err := view.begin(ctx, exported); err != nil {
		view.Close()
		return nil, err
	}
	return view, nil
}

func (db *Database) scanConfig() *pgconn.Config {
	config := db.rowConfig()
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, source.ScanBuffer), w)
	}
	return config
}

// rewrittenQuery finds the locked tables whose files are newer than the snapshot.
const rewrittenQuery = `
SELECT FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND c.relkind = 'r' AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))`

// begin locks every table at once. One that a migration has rewritten since the
// snapshot was taken would look empty, so that is an error.
func (s *snapshot) begin(ctx context.Context, exported string) error {
	ctx, cancel := context.WithTimeout(ctx, source.DeadAfter)
	defer cancel()
	sql := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	if exported != "" {
		sql += "; SET TRANSACTION SNAPSHOT " + literal(exported)
	}
	if err := s.conn.Exec(ctx, sql).Close(); err != nil {
		return fmt.Errorf("taking a snapshot: %w", err)
	}
	for _, t := range s.tables {
		if err := s.conn.Exec(ctx, "SELECT FROM "+t.quoted()+" LIMIT 0").Close(); err != nil {
			return s.explain(t, err)
		}
	}
	rewritten, err := s.conn.ExecParams(ctx, rewrittenQuery, nil, nil, nil, nil).Close()
	if err == nil && rewritten.RowsAffected() > 0 {
		return problem.Passing("a migration rewrote a table just as its scan began")
	}
	return err
}

func (s *snapshot) explain(t *table, err error) error {
	said, user := serverError(err), quote(s.db.config.User)
	switch {
	case said.Routine == "check_enable_rls":
		return problem.New("row-level security may hide rows of %s from %s", t, s.db.config.User).
			WithFix("ALTER ROLE %s BYPASSRLS; or set `start: now`", user)
	case said.Code == pgerrcode.InsufficientPrivilege:
		return problem.New("the role %s may not read %s, as a first start or a poll must", s.db.config.User, t).
			WithFix("GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s;", quote(t.Schema), user, t.quoted())
	case said.Code == pgerrcode.UntranslatableCharacter:
		return problem.New("%s has a row that PostgreSQL cannot convert to UTF-8: %s", t, said.Message).WithFix("correct that row")
	case said.Code != "":
		return fmt.Errorf("reading %s: %w", t, err)
	}
	return err
}

func (s *snapshot) table(wanted *source.Table) *table {
	return s.tables[slices.IndexFunc(s.tables, func(t *table) bool { return t.Table == wanted })]
}

func (s *snapshot) Scan(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
	t := s.table(scan.Table)
	return source.Watched(ctx, source.ProbeInterval, s.probe, func(ctx context.Context) error {
		return s.explain(t, s.read(ctx, t, scan, each))
	})
}

func (s *snapshot) read(ctx context.Context, t *table, scan source.Scan, each func(*source.Row) error) error {
	// Cutting the connection lets go of the locks even while each is blocked.
	defer context.AfterFunc(ctx, func() { _ = s.conn.Conn().Close() })()

	var params [][]byte
	sql := scan.SQL(t.dialect(&params))
	result := s.conn.ExecParams(context.WithoutCancel(ctx), sql, params, nil, nil, nil)
	row, spell := source.Row{Table: t.Table, Committed: time.Now(), Behind: true}, speller{types: t.types}
	for result.NextRow() {
		row.Values = result.Values()
		err := spell.respell(row.Values)
		if err == nil {
			err = each(&row)
		}
		if err != nil {
			return err
		}
	}
	_, err := result.Close()
	return err
}

// probe fails if a statement that wants one of the tables would have to queue:
// then a migration is waiting for the snapshot, and the application behind it.
func (s *snapshot) probe(ctx context.Context) error {
	var waiting bool
	_, err := s.db.queryRow(ctx, `
SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY (pg_blocking_pids(pid)))`, []any{s.conn.PID()}, &waiting)
	if !waiting {
		return err
	}
	// A server that is busy sorting would not notice that the connection has gone.
	if err := s.db.exec(ctx, "SELECT pg_cancel_backend($1)", s.conn.PID()); err != nil {
		return err
	}
	return source.ErrYielded
}

// Close does not wait for the rest of an unfinished scan.
func (s *snapshot) Close() {
	if s.conn.IsBusy() {
		_ = s.conn.Conn().Close()
	}
	hangUp(s.conn)
}
