package source

import (
	"context"
	"slices"
	"time"
)

// Query runs one scan in a snapshot of its own.
func Query(ctx context.Context, db Database, scan Scan, each func(*Row) error) error {
	tour := NewTour(db, nil)
	defer tour.Close()
	return tour.Scan(ctx, scan, each)
}

// What one snapshot of a Tour has at most, so that it locks few tables, and not for long.
const (
	tablesAtOnce = 64
	rowsAtOnce   = 100_000
)

// A Tour scans tables one after another. Small neighbours share a snapshot, as a connection costs far more than their rows.
type Tour struct {
	db       Database
	tables   []*Table // in the order in which they are likely to be scanned
	snapshot Snapshot
	held     []*Table // by the snapshot
	since    time.Time
}

// NewTour returns a tour that the caller closes as soon as it is done, to let go of its locks.
func NewTour(db Database, tables []*Table) *Tour { return &Tour{db: db, tables: tables} }

// Scan is Snapshot.Scan, except that the tour can go on after an error.
func (t *Tour) Scan(ctx context.Context, scan Scan, each func(*Row) error) (err error) {
	// Short scans never look whether a migration is waiting, so their locks are let go of as often.
	if !slices.Contains(t.held, scan.Table) || time.Since(t.since) > ProbeInterval {
		err = t.hold(ctx, scan.Table)
	}
	if err == nil {
		err = t.snapshot.Scan(ctx, scan, each)
	}
	if err != nil {
		t.Close()
	}
	return err
}

func (t *Tour) hold(ctx context.Context, first *Table) error {
	t.Close()
	group := t.groupOf(first)
	snapshot, err := t.db.Snapshot(ctx, group)
	if err != nil && len(group) > 1 { // a neighbour may be at fault, and the error is to be this table's own
		t.tables = nil
		return t.hold(ctx, first)
	}
	if err == nil {
		t.snapshot, t.held, t.since = snapshot, group, time.Now()
	}
	return err
}

func (t *Tour) groupOf(first *Table) []*Table {
	group, rows := []*Table{first}, first.EstimatedRows
	for _, next := range t.tables[slices.Index(t.tables, first)+1:] {
		if rows += next.EstimatedRows; len(group) == tablesAtOnce || rows > rowsAtOnce {
			break
		}
		group = append(group, next)
	}
	return group
}

// Close ends the current snapshot.
func (t *Tour) Close() {
	if t.snapshot != nil {
		t.snapshot.Close()
	}
	t.snapshot, t.held = nil, nil
}
