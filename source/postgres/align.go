package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// Align implements source.Database. The order is fixed: the publication, then a
// slot, then the slot's snapshot. The log and the snapshot then meet exactly.
func (db *Database) Align(ctx context.Context, from source.Position, scan []*source.Table) (source.Position, source.Snapshot, error) {
	at, err := db.decode(from)
	if err != nil {
		return nil, nil, err
	}
	p, err := db.publish(ctx)
	if err != nil {
		return nil, nil, err
	}
	s, err := db.readSlot(ctx)
	if err != nil {
		return nil, nil, err
	}
	if at.LSN == 0 && s.exists {
		if at.LSN = s.confirmed; at.LSN == 0 {
			return nil, nil, stillWaiting(db.slot) // an earlier attempt's
		}
	}

	conn, at, err := db.replicate(ctx, db.replicationConfig(), at)
	if err != nil {
		return nil, nil, err
	}
	defer hangUp(conn)
	db.follow(&at, p, s.end)
	if at.LSN != 0 && len(scan) == 0 {
		return at.encode(), nil, nil
	}

	point, exported, err := db.createSlot(ctx, conn, at.LSN != 0)
	if err != nil {
		return nil, nil, err
	}
	if at.LSN == 0 {
		at.LSN = point
	}
	if len(scan) == 0 {
		return at.encode(), nil, nil
	}
	view, err := db.snapshot(ctx, scan, exported)
	if err != nil {
		return nil, nil, err
	}
	if err := meet(ctx, &at, view, scan, point); err != nil {
		view.Close()
		return nil, nil, err
	}
	return at.encode(), view, nil
}

// follow makes a position follow the tables of the catalog.
// A shard that is no longer there stays until the log has been read up to its end.
func (db *Database) follow(at *position, p publication, end lsn) {
	tables := map[string]followed{}
	for name, f := range at.Tables {
		f.Gone = cmp.Or(f.Gone, end)
		if at.LSN < f.Gone && source.Covered(db.opts.names(), source.Named(name)) && !slices.Contains(oids(db.tables), f.OID) {
			tables[name] = f
		}
	}
	for _, t := range db.tables {
		tables[t.String()] = followed{OID: t.oid, Membership: p.members[t.oid].membership, Since: at.Tables[t.String()].Since}
	}
	at.Publication, at.Tables = p.version, tables
	if len(db.messages) > 0 && at.Messages == 0 {
		at.Messages = max(at.LSN+lsn(min(at.Rows, 1)), 1) // not within a transaction whose count is stored
	}
}

// meet has the log leave out what a snapshot taken later than the position
// holds. A table that is empty in it keeps its whole log, which for an outbox
// that deletes as it inserts is all there is.
func meet(ctx context.Context, at *position, view *snapshot, tables []*source.Table, point lsn) error {
	if point == at.LSN {
		return nil
	}
	for _, t := range tables {
		err := view.Scan(ctx, source.Scan{Table: t, Limit: 1}, func(*source.Row) error {
			f := at.Tables[t.String()]
			f.Since = point
			at.Tables[t.String()] = f
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Seek implements source.Database. It takes an LSN that the slot still has, and changes nothing.
func (db *Database) Seek(ctx context.Context, _ source.Position, place string) (source.Position, error) {
	at, ok := db.origin().at(place)
	if !ok {
		return nil, problem.New("%q is not a position in PostgreSQL's log", place).
			WithFix("give rows, now, or an LSN such as 0/16B3748, as `cdc checkpoint show` prints it")
	}
	if err := db.checkInSlot(ctx, at.LSN); err != nil {
		return nil, err
	}
	p, err := db.readPublication(ctx)
	if err != nil {
		return nil, err
	}
	if missing := db.unpublished(p); len(missing) > 0 {
		return nil, problem.New("%s is not in the publication %s, so the slot does not have its rows", missing[0], db.publication).
			WithFix(otherResets)
	}
	if err := db.checkPublication(ctx, p); err != nil {
		return nil, err
	}
	conn, at, err := db.replicate(ctx, db.replicationConfig(), at)
	if err != nil {
		return nil, err
	}
	hangUp(conn)
	if db.follow(&at, p, 0); at.Messages != 0 {
		at.Messages = 1 // a place that was printed counted them
	}
	return at.encode(), nil
}

const otherResets = "use --from rows or --from now"

func (db *Database) checkInSlot(ctx context.Context, place lsn) error {
	s, err := db.readSlot(ctx)
	switch {
	case err != nil:
		return err
	case !s.exists || s.lost:
		return problem.New("the slot %s no longer has any of the log", db.slot).WithFix(otherResets)
	case place < s.confirmed || place > s.end:
		return problem.New("the slot %s has the log from %v to %v, and not %v", db.slot, s.confirmed, s.end, place).
			WithFix("give an LSN between the two, or " + otherResets)
	}
	return nil
}

// Resumable returns the place for Seek at which the slot goes on from another reader's LSN.
func (db *Database) Resumable(ctx context.Context, from uint64) (string, error) {
	s, err := db.readSlot(ctx)
	return max(lsn(from), s.confirmed).String(), err
}

// Owned implements source.Database.
func (db *Database) Owned() []string {
	owned := []string{"the slot " + db.slot}
	if db.opts.Publication == "" {
		owned = append(owned, "the publication "+db.publication+", if it belongs to "+db.config.User)
	}
	return owned
}

// Forget implements source.Database.
func (db *Database) Forget(ctx context.Context) error {
	if err := db.dropSlot(ctx); err != nil {
		return err
	}
	p, err := db.readPublication(ctx)
	if err != nil || !p.editable {
		return err
	}
	if err := db.exec(ctx, "DROP PUBLICATION "+quote(db.publication)); err != nil {
		return fmt.Errorf("dropping the publication %s: %w", db.publication, err)
	}
	return nil
}
