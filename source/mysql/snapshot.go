package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/column"
)

// A snapshot is a read-only transaction on a connection of its own.
type snapshot struct {
	db     *Database
	conn   *conn
	tables []*source.Table
	inLog  rowSet // rows that Scan leaves to the log
}

// Snapshot implements source.Database.
func (db *Database) Snapshot(ctx context.Context, tables []*source.Table) (source.Snapshot, error) {
	s, err := db.dialSnapshot(ctx, tables)
	if err != nil {
		return nil, err
	}
	if err := s.begin(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("taking a snapshot: %w", err)
	}
	return s, nil
}

func (db *Database) dialSnapshot(ctx context.Context, tables []*source.Table) (*snapshot, error) {
	c, err := db.dial(ctx, 0) // a sort may take long to give its first row
	if err != nil {
		return nil, err
	}
	c.socket.buffer(source.ScanBuffer)
	return &snapshot{db: db, conn: c, tables: tables}, nil
}

// slowReader lets a scan wait for a sink that is slow.
const slowReader = "net_write_timeout = 300"

// MySQL sorts whole rows, and fails unless the buffer holds several. It takes only what it needs.
const sortBuffer = "sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 64 << 20) AS UNSIGNED)"

func (s *snapshot) begin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, source.DeadAfter)
	defer cancel()
	statements := []string{
		"SET " + slowReader + ", " + sortBuffer,
		"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
	}
	for _, t := range s.tables {
		statements = append(statements, touch(t))
	}
	return s.conn.exec(ctx, statements...)
}

func (s *snapshot) Scan(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
	return source.Watched(ctx, source.ProbeInterval, s.probe, func(ctx context.Context) error { return s.read(ctx, scan, each) })
}

func (s *snapshot) read(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
	return s.readAs(ctx, scan.SQL(s.dialect(scan.Table)), scan, each)
}

// readAs is given the scan's query.
func (s *snapshot) readAs(ctx context.Context, sql string, scan source.Scan, each func(*source.Row) error) error {
	defer s.conn.closeWhenDone(ctx)() // which lets go of the locks even while each is blocked
	row := source.Row{Table: scan.Table, Values: make([][]byte, len(scan.Table.Columns)), Committed: time.Now(), Behind: true}
	var eachErr error
	err := s.conn.ExecuteSelectStreaming(sql, &mysql.Result{}, func(fields []mysql.FieldValue) error {
		for i := range fields {
			if row.Values[i] = fields[i].AsString(); fields[i].Type == mysql.FieldValueTypeNull {
				row.Values[i] = nil
			} else if row.Values[i] == nil {
				row.Values[i] = []byte{}
			}
		}
		if scan.Limit == 0 && s.inLog.has(&row) { // a scan with a limit only looks at the table
			return nil
		}
		eachErr = each(&row)
		return eachErr
	}, nil)
	switch {
	case eachErr != nil || err == nil:
		return eachErr
	case serverError(err).Code == mysql.ER_OUT_OF_SORTMEMORY:
		return problem.New("the rows of %s are too large for MySQL to sort", scan.Table).
			WithFix("raise sort_buffer_size to 16 times the largest row until the first start is over")
	}
	return fmt.Errorf("reading %s: %w", scan.Table, err)
}

var plainNumber = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

func (s *snapshot) dialect(t *source.Table) source.Dialect {
	columns := s.db.table(t.String()).columns
	return source.Dialect{
		Table: quoted(t),
		Select: func(i int) string {
			if t.Columns[i].Kind.IsNumeric() {
				return "CONCAT(" + columns[i].Select() + ")" // or go-mysql would parse it
			}
			return columns[i].Select()
		},
		Compare: func(i int) string {
			if slices.Contains([]string{"enum", "set"}, columns[i].Type) {
				return "CONCAT(" + column.Quote(columns[i].Name) + ")" // these sort by number, but compare as text
			}
			return column.Quote(columns[i].Name)
		},
		Value: func(i int, value []byte) string {
			switch {
			case t.Columns[i].Kind.IsNumeric() && plainNumber.Match(value):
				return string(value) // as a string it would be compared as a double
			case t.Columns[i].Kind == source.Binary:
				return fmt.Sprintf("X'%x'", value)
			}
			return "'" + mysql.Escape(string(value)) + "'"
		},
	}
}

// probe fails if a query of the tables has to queue: then a migration is
// waiting for the snapshot, and the application behind it.
func (s *snapshot) probe(ctx context.Context) error {
	for _, t := range s.tables {
		err := s.db.conn.exec(ctx, touch(t))
		if serverError(err).Code == mysql.ER_LOCK_WAIT_TIMEOUT {
			// A server that is busy sorting would not notice that the connection has gone.
			_ = s.db.conn.exec(ctx, fmt.Sprint("KILL ", s.conn.GetConnectionID()))
			return source.ErrYielded
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) Close() { s.conn.close() }
