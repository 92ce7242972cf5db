package mysql

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
)

// Seek implements source.Database. It takes FILE:OFFSET, or the set of GTIDs that are done.
func (db *Database) Seek(ctx context.Context, old source.Position, place string) (source.Position, error) {
	p := db.origin()
	start, rows, ok := source.SplitPlace(place)
	var err error
	switch p.Rows = rows; {
	case ok && p.Place.UnmarshalText([]byte(start)) == nil:
		err = db.locate(ctx, p)
	case ok && start != "" && rows == 0 && p.GTIDs.UnmarshalText([]byte(start)) == nil:
		p.HasGTIDs = true
		err = db.verifyGTIDs(ctx, p)
	default:
		return nil, problem.New("%q is not a position in MySQL's binlog", place).
			WithFix("give rows, now, a place such as binlog.000003:157, or the set of GTIDs that are done")
	}
	if problem.Lasting(err) {
		return nil, problem.New("the binlog cannot be read from %s: %s", place, problem.List(err)[0].Cause).
			WithFix("give a position from SHOW BINLOG EVENTS at which a transaction starts, or use --from rows or --from now")
	} else if err != nil {
		return nil, err
	}
	p.follow(db.tables, followed{Stale: start}) // the columns may have been others then
	if was, err := db.decode(old); err == nil {
		// An XA transaction that was prepared before the place may yet commit after it.
		p.Prepared = slices.DeleteFunc(was.Prepared, func(x prepared) bool {
			if x.Server == p.Server && p.Place.File != "" {
				return x.Start.Compare(p.Place) >= 0
			}
			return !p.GTIDs.Has(x.GTID)
		})
	}
	return p.Position(), nil
}

// Resumable returns the place for Seek at which to go on from another reader's
// offset in a file: the start of the transaction that the offset lies in.
func (db *Database) Resumable(ctx context.Context, file string, offset uint64) (string, error) {
	p := db.origin()
	p.Place = binlog.Place{File: file, Offset: offset}
	wanted := p.Place
	if err := db.locate(ctx, p); !errors.Is(err, errMidTransaction) {
		return wanted.String(), nil // Seek says what else is wrong with it
	}
	d, err := db.dump(ctx, binlog.Place{File: file, Offset: binlog.FirstOffset})
	if err != nil {
		return "", err
	}
	defer d.close()
	start := d.Place()
	for before := start; before.Compare(wanted) < 0; before = d.Place() {
		e, err := d.next()
		if err != nil {
			return "", err
		}
		if e.IsBegin() {
			start = before
		}
	}
	return start.String(), nil
}

var errMidTransaction = problem.New("no transaction starts there")

func (db *Database) verifyGTIDs(ctx context.Context, p *position) error {
	executed, err := db.gtidSet(ctx, "gtid_executed")
	if err != nil {
		return err
	}
	if !executed.Includes(p.GTIDs) {
		return problem.New("the server has only the GTIDs %q", executed)
	}
	return db.Verify(ctx, p.Position())
}

// locate reads p's file up to its place, to be sure that it lies between two
// transactions and to learn which of them precede it.
func (db *Database) locate(ctx context.Context, p *position) (err error) {
	// No file lists the GTIDs that came with a restored backup.
	if p.GTIDs, err = db.gtidSet(ctx, "gtid_purged"); err != nil {
		return err
	}
	status, err := db.logStatus(ctx)
	if err != nil {
		return err
	}
	if p.Place.Compare(status.end) > 0 {
		return problem.New("it ends at %v", status.end)
	}
	d, err := db.dump(ctx, binlog.Place{File: p.Place.File, Offset: binlog.FirstOffset})
	if err != nil {
		return err
	}
	defer d.close()
	p.Created, p.HasGTIDs = d.Created(), db.server.gtids()
	if p.Place.Offset == binlog.FirstOffset {
		p.Place = d.Place()
	}
	if err := p.readUpTo(d); err != nil || p.Place == status.end {
		return err
	}
	for d.Place() == p.Place {
		e, err := d.next()
		switch {
		case err != nil:
			return err
		case e.IsBegin(), e.Type == replication.ROTATE_EVENT, e.Type == replication.STOP_EVENT:
			return nil
		case e.Type == replication.PREVIOUS_GTIDS_EVENT:
			return p.note(d, e)
		} // the rest of a compressed transaction leaves the place as it is
	}
	return errMidTransaction
}

// readUpTo notes the GTIDs from a dump's place to p's.
func (p *point) readUpTo(d *dump) error {
	for d.Place().Compare(p.Place) < 0 {
		e, err := d.next()
		if err == nil {
			err = p.note(d, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// note adds the GTIDs that an event names, if any.
func (p *point) note(d *dump, e *binlog.Event) error {
	switch {
	case e.Type == replication.PREVIOUS_GTIDS_EVENT:
		previous, err := e.PreviousGTIDs()
		if err != nil {
			return err
		}
		p.GTIDs = p.GTIDs.Union(previous)
	case e.IsBegin():
		begin, err := d.Begin(e)
		if err != nil {
			return err
		}
		p.add(begin.GTID)
	}
	return nil
}

// add notes a transaction. After one without a GTID, no set can stand for the place.
func (p *point) add(gtid binlog.GTID) {
	if gtid.IsZero() {
		p.HasGTIDs, p.GTIDs = false, binlog.Set{}
	} else if p.HasGTIDs {
		p.GTIDs = p.GTIDs.With(gtid)
	}
}
