package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// An editor is a snapshot that was never begun, so each statement sees the latest commits.
type editor struct{ *snapshot }

// Edit implements source.Database.
func (db *Database) Edit(ctx context.Context) (source.Editor, error) {
	config := db.scanConfig()
	// Far below deadlock_timeout, so that it is never the application that has to give up.
	config.RuntimeParams["lock_timeout"] = "50ms"
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	conn, err := db.dial(ctx, config)
	if err != nil {
		return nil, err
	}
	// A mark that a crash can undo would have its row published again.
	const durably = "SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'"
	if err := conn.Exec(ctx, durably).Close(); err != nil {
		hangUp(conn)
		return nil, err
	}
	return editor{&snapshot{db: db, conn: conn, tables: db.tables}}, nil
}

func (e editor) Columns(ctx context.Context, table *source.Table) (names []string, err error) {
	const sql = "SELECT attname FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped"
	result := e.conn.ExecParams(ctx, sql, [][]byte{fmt.Append(nil, e.table(table).oid)}, nil, nil, nil).Read()
	for _, row := range result.Rows {
		names = append(names, string(row[0]))
	}
	return names, result.Err
}

func (e editor) Scan(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
	t := e.table(scan.Table)
	err := e.read(ctx, t, scan, each)
	if isBusy(err) {
		return source.ErrBusy
	}
	return e.explain(t, err)
}

func isBusy(err error) bool {
	code := serverError(err).Code
	return code == pgerrcode.LockNotAvailable || code == pgerrcode.DeadlockDetected
}

func (e editor) Apply(ctx context.Context, c source.Change) error {
	if c.Accept != nil {
		return e.applyToAccepted(ctx, c)
	}
	tag, err := e.change(ctx, "", c)
	if err != nil || tag.RowsAffected() == int64(len(c.Keys)) || len(c.Transactions) == 0 {
		return err
	}
	// The application has removed the others, or their commit is still waiting for a standby.
	const sql = "SELECT FROM pg_locks WHERE locktype = 'transactionid' AND granted AND transactionid::text = ANY (string_to_array($1, ' '))"
	ids := strings.Trim(fmt.Sprint(c.Transactions), "[]")
	if waiting, err := e.conn.ExecParams(ctx, sql, [][]byte{[]byte(ids)}, nil, nil, nil).Close(); err != nil {
		return err
	} else if waiting.RowsAffected() > 0 {
		return source.ErrBusy
	}
	_, err = e.change(ctx, "", c) // for one that has ended in between
	return err
}

// applyToAccepted reads and changes in one snapshot, as locking the rows would take the UPDATE privilege.
// A trigger that writes to a busy row would conflict for ever, so the second try has only the table's lock, which keeps out a TRUNCATE.
func (e editor) applyToAccepted(ctx context.Context, c source.Change) error {
	err := e.narrowAndChange(ctx, c, "REPEATABLE READ")
	if serverError(err).Code == pgerrcode.SerializationFailure {
		return e.narrowAndChange(ctx, c, "READ COMMITTED")
	}
	return err
}

func (e editor) narrowAndChange(ctx context.Context, c source.Change, isolation string) error {
	// Were cdc to freeze before the commit, the server would end the session and with it the locks.
	begin := "BEGIN ISOLATION LEVEL " + isolation + "; SET LOCAL idle_in_transaction_session_timeout = '5s'"
	if err := e.conn.Exec(ctx, begin).Close(); err != nil {
		return err
	}
	c, err := c.Narrow(ctx, e.Scan)
	if err == nil {
		_, err = e.change(ctx, "", c)
	}
	// After a statement that has failed, this rolls back.
	return cmp.Or(err, e.explainChange(c, e.conn.Exec(ctx, "COMMIT").Close()))
}

func (e editor) Check(ctx context.Context, c source.Change) error {
	_, err := e.change(ctx, "EXPLAIN ", c)
	return err
}

func (e editor) change(ctx context.Context, prefix string, c source.Change) (pgconn.CommandTag, error) {
	t := e.table(c.Table)
	var params [][]byte
	d := t.dialect(&params)
	sql := "DELETE FROM " + d.Table
	if c.Value != nil {
		sql = "UPDATE " + d.Table + " SET " + d.Compare(c.Mark) + " = " + d.Value(c.Mark, c.Value)
	}
	sql += c.Filter(d)
	tag, err := e.conn.ExecParams(ctx, prefix+sql, params, nil, nil, nil).Close()
	return tag, e.explainChange(c, err)
}

func (e editor) explainChange(c source.Change, err error) error {
	t := e.table(c.Table)
	switch said := serverError(err); {
	case err == nil:
	case isBusy(err):
		err = source.ErrBusy
	case said.Code == pgerrcode.InsufficientPrivilege && said.Routine != "check_enable_rls":
		err = problem.New("the role %s may not %s rows of %s, as after_publish asks", e.db.config.User, strings.ToLower(c.Privilege()), t).
			WithFix("GRANT SELECT, %s ON %s TO %s;", c.Privilege(), t.quoted(), quote(e.db.config.User))
	case pgerrcode.IsIntegrityConstraintViolation(said.Code), pgerrcode.IsPLpgSQLError(said.Code):
		err = source.Refused(t.Table, said.Message)
	default:
		err = e.explain(t, err)
	}
	return err
}

// indexQuery finds an index that begins with a column, or whose predicate has it.
const indexQuery = `
SELECT FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attname = $2
WHERE i.indrelid = $1::oid AND i.indisvalid AND (i.indkey[0] = a.attnum OR strpos(pg_get_expr(i.indpred, i.indrelid), quote_ident(a.attname)) > 0)`

func (e editor) MissingIndex(ctx context.Context, table *source.Table, mark int, order []int) (string, error) {
	t := e.table(table)
	found, err := e.conn.ExecParams(ctx, indexQuery, [][]byte{fmt.Append(nil, t.oid), []byte(t.Columns[mark].Name)}, nil, nil, nil).Close()
	if err != nil || found.RowsAffected() > 0 {
		return "", err
	}
	d, how := t.dialect(nil), "CONCURRENTLY "
	if t.partitioned {
		how = "" // which PostgreSQL cannot do there
	}
	var columns []string
	for _, i := range order {
		columns = append(columns, d.Compare(i))
	}
	return fmt.Sprintf("CREATE INDEX %sON %s (%s)%s;", how, d.Table, strings.Join(columns, ", "), d.Where(source.Unmarked(table, mark))), nil
}
