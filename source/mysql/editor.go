package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/column"
)

// An editor is a snapshot that was never begun, so each statement sees the latest commits.
type editor struct{ *snapshot }

// Edit implements source.Database.
func (db *Database) Edit(ctx context.Context) (source.Editor, error) {
	s, err := db.dialSnapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	settings := "SET innodb_lock_wait_timeout = 1, sql_mode = 'STRICT_ALL_TABLES', " + sortBuffer
	if db.server.variables["binlog_format"] != "STATEMENT" { // which does not allow it
		settings += ", transaction_isolation = 'READ-COMMITTED'" // locks no gaps, in which inserts would wait
	}
	if err := s.conn.exec(ctx, settings); err != nil {
		s.Close()
		return nil, err
	}
	return editor{s}, nil
}

func (e editor) Scan(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
	err := e.read(ctx, scan, each)
	if isBusy(err) {
		return source.ErrBusy
	}
	return err
}

func (e editor) Columns(ctx context.Context, t *source.Table) (names []string, err error) {
	result, err := e.conn.query(ctx, "SELECT * FROM "+quoted(t)+" LIMIT 0")
	if isBusy(err) {
		return nil, source.ErrBusy
	} else if err != nil {
		return nil, err
	}
	for _, field := range result.Fields {
		names = append(names, string(field.Name))
	}
	return names, nil
}

func isBusy(err error) bool {
	return slices.Contains([]uint16{lockedNoWait, mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK}, serverError(err).Code)
}

// Apply takes all its locks at once or not at all. One that never waits is part of no deadlock.
// That includes the lock of an insert whose commit is in the binlog but not yet visible.
func (e editor) Apply(ctx context.Context, c source.Change) error {
	// Were cdc to freeze in between, the server would end the session and with it the locks.
	const impatient, patient = "SET wait_timeout = 5, net_write_timeout = 5", "SET wait_timeout = 86400, " + slowReader
	err := e.conn.exec(ctx, impatient, "START TRANSACTION")
	if err == nil {
		c, err = e.lock(ctx, c)
	}
	if err == nil {
		err = e.conn.exec(ctx, e.statement(c), "COMMIT", patient)
	}
	if serverError(err).Code != 0 {
		if err := e.conn.exec(ctx, "ROLLBACK", patient); err != nil {
			return err
		}
	}
	return e.explain(c, err)
}

// lock locks the rows of a change, and returns what is left of it.
func (e editor) lock(ctx context.Context, c source.Change) (source.Change, error) {
	const locking = " FOR UPDATE NOWAIT"
	d := e.dialect(c.Table)
	d.Table += byKey
	if c.Accept == nil {
		return c, e.conn.exec(ctx, "SELECT COUNT(*) FROM "+d.Table+c.Filter(d)+locking)
	}
	return c.Narrow(ctx, func(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
		return e.readAs(ctx, scan.SQL(d)+locking, scan, each)
	})
}

func (e editor) Check(ctx context.Context, c source.Change) error {
	return e.explain(c, e.conn.exec(ctx, "EXPLAIN "+e.statement(c)))
}

// byKey names the index, as a scan of a small table would run into the locks of others' inserts.
const byKey = " FORCE INDEX (PRIMARY)"

func (e editor) statement(c source.Change) string {
	d := e.dialect(c.Table)
	if c.Value == nil {
		return "DELETE " + d.Table + " FROM " + d.Table + byKey + c.Filter(d)
	}
	return "UPDATE " + d.Table + byKey + " SET " + column.Quote(c.Table.Columns[c.Mark].Name) + " = " + d.Value(c.Mark, c.Value) + c.Filter(d)
}

func (e editor) explain(c source.Change, err error) error {
	switch said := serverError(err); {
	case err == nil:
		return nil
	case isBusy(err):
		return source.ErrBusy
	case denied(err):
		return problem.New("the account may not %s rows of %s, as after_publish asks", strings.ToLower(c.Privilege()), c.Table).
			WithFix("GRANT %s ON %s TO %s;", c.Privilege(), quoted(c.Table), e.db.account())
	case strings.HasPrefix(said.State, "23"), said.Code == mysql.ER_SIGNAL_EXCEPTION, said.Code == checkViolated:
		return source.Refused(c.Table, said.Message)
	}
	return fmt.Errorf("cleaning up %s: %w", c.Table, err)
}

func (e editor) MissingIndex(ctx context.Context, t *source.Table, mark int, order []int) (string, error) {
	found, err := e.conn.query(ctx, `SELECT 1 FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND COLUMN_NAME = ? AND SEQ_IN_INDEX = 1`, t.Schema, t.Name, t.Columns[mark].Name)
	if err != nil || found.RowNumber() > 0 {
		return "", err
	}
	var columns []string
	for _, i := range slices.Concat([]int{mark}, order) {
		columns = append(columns, column.Quote(t.Columns[i].Name))
	}
	return fmt.Sprintf("ALTER TABLE %s ADD INDEX (%s);", quoted(t), strings.Join(columns, ", ")), nil
}
