package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
	"github.com/cdc/cdc/source/mysql/statement"
)

// A reader follows the binlog. It publishes nothing of a transaction until it
// has seen how that ends: the log also holds what is only prepared, and in some
// cases what was rolled back.
type reader struct {
	db   *Database
	dump *dump
	emit source.Emit

	at     position  // after the last transaction
	shared *position // a copy of at that cursors may keep, or nil if none has been made since it changed

	watched  map[string]map[string]*watched // by schema and name
	current  *transaction
	open     bool
	prepared map[string]*transaction // those of at.Prepared that are still in memory, by XID
	ahead    lookahead
	row      source.Row   // lent to emit
	held     binlog.Event // lent to a visitor
	textLog  rate.Sometimes
}

// Read implements source.Source.
func (db *Database) Read(ctx context.Context, from source.Position, emit source.Emit) error {
	return db.readUntil(ctx, from, func(*reader) bool { return false }, emit)
}

// Unread implements source.Database.
func (db *Database) Unread(ctx context.Context, from source.Position, each func(*source.Row) error) error {
	status, err := db.logStatus(ctx)
	if err != nil {
		return err
	}
	executed, err := db.gtidSet(ctx, "gtid_executed")
	if err != nil {
		return err
	}
	ended := func(r *reader) bool { // after a failover the server may skip all that is left, so that the place stays behind
		return !r.open && (r.dump.Place().Compare(status.end) >= 0 || db.server.gtids() && r.at.HasGTIDs && r.at.GTIDs.Includes(executed))
	}
	return db.readUntil(ctx, from, ended, func(row *source.Row, _ source.Cursor) error {
		if row == nil {
			return nil
		}
		return each(row)
	})
}

func (db *Database) readUntil(ctx context.Context, from source.Position, ended func(*reader) bool, emit source.Emit) error {
	at, err := db.decode(from)
	if err != nil {
		return err
	}
	r := &reader{
		db: db, emit: emit, at: *at, current: &transaction{},
		prepared: map[string]*transaction{}, textLog: rate.Sometimes{Interval: time.Minute},
	}
	r.watch()
	if r.dump, err = db.resume(ctx, at); err != nil {
		return err
	}
	defer r.dump.close()
	for err = r.emit(nil, r.cursor()); err == nil && !ended(r); {
		err = r.step(ctx)
	}
	return err
}

func (r *reader) cursor() *position {
	if r.shared == nil {
		r.shared = new(r.at)
	}
	return r.shared
}

// step takes one event.
func (r *reader) step(ctx context.Context) error {
	before := r.dump.Place()
	e, err := r.dump.next()
	if err != nil {
		return err
	}
	tx := r.current
	if e.IsBegin() {
		return r.begin(e, before)
	}
	if e.IsHeartbeat() {
		return r.idle(ctx)
	}
	if !r.open {
		return r.between(e)
	}

	switch tx.ordinal++; e.Type {
	case replication.TABLE_MAP_EVENT, replication.WRITE_ROWS_EVENTv2, replication.WRITE_ROWS_EVENTv1:
		return r.holdRows(e)
	case replication.QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return r.query(ctx, e)
	case replication.XID_EVENT:
		return r.end(ctx, tx)
	case replication.XA_PREPARE_LOG_EVENT:
		if onePhase := len(e.Body) > 0 && e.Body[0] != 0; onePhase {
			return r.end(ctx, tx)
		}
		return r.prepare(ctx)
	}
	return r.other(e)
}

// idle makes sure that there is nothing to read. After a reset of the binlog, the
// server goes on sending heartbeats from the end of the file that it has deleted.
func (r *reader) idle(ctx context.Context) error {
	status, err := r.db.logStatus(ctx)
	if err == nil && status.end.Compare(r.dump.Place()) < 0 {
		return source.Gap(r.db.opts.Name, "the binlog was reset: it had reached %v, and now ends at %v", r.dump.Place(), status.end)
	}
	return err
}

// between takes an event that belongs to no transaction.
func (r *reader) between(e *binlog.Event) error {
	if e.Type != replication.PREVIOUS_GTIDS_EVENT {
		return r.other(e)
	}
	// A new file, which is progress even if nothing is ever written to it.
	if r.at.Rows > 0 {
		return nil
	}
	if r.at.HasGTIDs = r.at.HasGTIDs || r.db.server.gtids(); r.at.HasGTIDs {
		if err := r.at.note(r.dump, e); err != nil {
			return err
		}
	}
	return r.advance()
}

// other fails on an event that might hide an insert.
func (r *reader) other(e *binlog.Event) error {
	switch {
	case e.Type == replication.INCIDENT_EVENT:
		return source.Gap(r.db.opts.Name, "MySQL notes at %v that changes are missing from its binlog", r.dump.Place())
	case e.Type > replication.GTID_TAGGED_LOG_EVENT && e.Flags&replication.LOG_EVENT_IGNORABLE_F == 0,
		e.Type == replication.WRITE_ROWS_EVENTv2:
		return source.Gap(r.db.opts.Name, "the binlog has an event of type %d at %v that cdc cannot place", e.Type, r.dump.Place())
	}
	return nil
}

func (r *reader) begin(e *binlog.Event, start binlog.Place) error {
	begin, err := r.dump.Begin(e)
	if err != nil {
		return err
	}
	r.current.reset(origin{Server: r.db.server.uuid, Start: start, GTID: begin.GTID})
	r.current.done = r.at.HasGTIDs && r.at.GTIDs.Has(begin.GTID) // after a failover, the place can be behind the set
	r.open = true
	r.row.Committed = begin.Committed
	r.row.Behind = time.Since(begin.Logged)+r.db.server.clockLead > source.BehindAfter
	return nil
}

func (r *reader) query(ctx context.Context, e *binlog.Event) error {
	s, err := parseQuery(e)
	if err != nil {
		return err
	}
	tx := r.current
	switch s.Kind {
	case statement.Begin, statement.XAStart:
		tx.explicit, tx.xid = true, s.Name
	case statement.Savepoint:
		tx.hold(e, nil)
	case statement.RollbackTo:
		tx.rollbacks = append(tx.rollbacks, rollback{savepoint: s.Name, at: tx.ordinal})
	case statement.Commit:
		return r.end(ctx, tx)
	case statement.Rollback:
		return r.end(ctx, nil)
	case statement.XACommit, statement.XARollback:
		return r.settle(ctx, s.Name, s.Kind == statement.XACommit)
	default:
		if err := r.statement(s); err != nil {
			return err
		}
	}
	if !tx.explicit {
		return r.end(ctx, nil)
	}
	return nil
}

func parseQuery(e *binlog.Event) (statement.Statement, error) {
	q, err := e.Query()
	if err != nil || string(q.Text) == "BEGIN" {
		return statement.Statement{Kind: statement.Begin}, err
	}
	return statement.Parse(q.Text, string(q.Schema), q.SQLMode), nil
}

// statement takes text that is not about where transactions begin and end.
func (r *reader) statement(s statement.Statement) error {
	place := zap.Stringer("position", r.current.Start)
	if s.Kind == statement.Insert || s.Kind == statement.OtherDML {
		r.textLog.Do(func() {
			r.db.opts.Log.Warn("a session logs statements in place of rows; what its triggers or views put into a watched table is not published",
				place, zap.String("fix", "let no session change binlog_format from ROW"))
		})
	}
	for w := range r.named(s) {
		if r.current.done || !r.inForce(w) {
			continue
		}
		switch s.Kind {
		case statement.Insert:
			return source.Gap(r.db.opts.Name, "an insert into %s was logged at %v as a statement, without its rows: its session's binlog_format is not ROW",
				w.name, r.current.Start)
		case statement.Exchange:
			r.db.opts.Log.Warn("a partition or tablespace was exchanged; rows that came with it are not published", place, zap.String("table", w.name))
		default:
			r.alter(w, s)
		}
	}
	return nil
}

// end closes the current transaction, and publishes the rows of committed, if any.
// That is the current one, except at the commit of an XA transaction.
func (r *reader) end(ctx context.Context, committed *transaction) error {
	if committed != nil && committed.hasRows && !r.current.done {
		if err := r.publish(ctx, committed); err != nil {
			return err
		}
	}
	return r.finish()
}

func (r *reader) finish() error {
	r.open = false
	gtid := r.current.GTID
	if r.at.HasGTIDs && gtid.IsZero() {
		r.db.opts.Log.Warn("a transaction has no GTID, so the source cannot follow a failover until the next binlog file with gtid_mode=ON")
	}
	r.at.add(gtid)
	if r.at.Rows > 0 {
		if !r.resuming() {
			r.shared = nil // it is still to come, so the stored place stays where it is
			return nil
		}
		r.at.Rows, r.at.Within = 0, binlog.GTID{}
		r.at.Tables = maps.Clone(r.at.Tables)
		maps.DeleteFunc(r.at.Tables, func(name string, f followed) bool { return r.db.table(name) == nil && f.Gone == nil })
		r.watch()
	}
	return r.advance()
}

// resuming reports whether the current transaction is the one that the checkpoint is in the middle of.
func (r *reader) resuming() bool {
	return r.at.Rows > 0 && (r.at.Within.IsZero() || r.at.Within == r.current.GTID)
}

func (r *reader) advance() error {
	r.at.Server, r.at.Place, r.at.Created, r.shared = r.db.server.uuid, r.dump.Place(), r.dump.Created(), nil
	return r.emit(nil, r.cursor())
}

// prepare sets an XA transaction aside. The checkpoint says where to find it again.
func (r *reader) prepare(ctx context.Context) error {
	if tx := r.current; tx.hasRows && !tx.done {
		held := tx.size()
		for _, other := range r.prepared {
			held += other.size()
		}
		if held > maxHeld {
			tx.letGo()
		}
		r.prepared[tx.xid], r.current = tx, &transaction{origin: tx.origin}
		r.at.Prepared = append(slices.Clip(r.at.Prepared), prepared{XID: tx.xid, origin: tx.origin})
	}
	return r.end(ctx, nil)
}

// settle takes the verdict on an XA transaction.
func (r *reader) settle(ctx context.Context, xid string, commit bool) (err error) {
	i := slices.IndexFunc(r.at.Prepared, func(p prepared) bool { return strings.EqualFold(p.XID, xid) })
	if i < 0 || r.current.done {
		return r.finish()
	}
	p := r.at.Prepared[i]
	if tx := r.prepared[p.XID]; commit {
		if tx == nil { // it was prepared before this reader started
			tx = &transaction{origin: p.origin, unheld: true, unseen: true}
		}
		if err := r.publish(ctx, tx); err != nil {
			return err
		}
	}
	delete(r.prepared, p.XID)
	r.at.Prepared = slices.Delete(slices.Clone(r.at.Prepared), i, i+1)
	return r.finish()
}
