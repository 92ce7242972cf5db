package relay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/source"
)

// planBackfill returns nil for a table that is empty in the snapshot.
func (t *table) planBackfill(ctx context.Context, snapshot source.Snapshot) (backfill *checkpoint.Backfill, err error) {
	scan := t.newest(1)
	err = snapshot.Scan(ctx, scan, func(last *source.Row) error {
		backfill = &checkpoint.Backfill{Table: t.String(), Order: t.names(scan.Order), Through: last.Key(scan.Order)}
		return nil
	})
	return backfill, err
}

// remaining returns the scan for what is left of a backfill.
func (t *table) remaining(b checkpoint.Backfill) source.Scan {
	order, unique := t.order()
	// Rows without an id are not the same, and each is owed a dead letter.
	lacksID := len(b.After) > 0 && b.After[len(b.After)-1] == nil && len(t.PrimaryKey) == 0
	scan := source.Scan{Table: t.Table, Where: t.unmarked(), Order: order, Inclusive: !unique || lacksID}
	// After a migration has changed the order, only starting over misses nothing.
	if len(order) > 0 && slices.Equal(b.Order, t.names(order)) {
		scan.From, scan.Through = b.After, b.Through
	}
	return scan
}

// A scanCursor is the place after a row of the first backfill in the checkpoint.
type scanCursor struct {
	key  source.Key
	rows int64
}

// next moves c past a row, whose values it borrows.
func (c *scanCursor) next(row *source.Row, order []int) *scanCursor {
	c.key = c.key[:0]
	for _, i := range order {
		c.key = append(c.key, row.Values[i])
	}
	c.rows++
	return c
}

// set makes c a copy of another, in the memory that it has.
func (c *scanCursor) set(other *scanCursor) *scanCursor {
	c.key, c.rows = slices.Grow(c.key[:0], len(other.key))[:len(other.key)], other.rows
	for i, value := range other.key {
		if len(value) == 0 {
			c.key[i] = slices.Clone(value) // which keeps NULL apart from empty
		} else {
			c.key[i] = append(c.key[i][:0], value...)
		}
	}
	return c
}

// Position returns nil: a scan leaves the place in the log as it is.
func (*scanCursor) Position() source.Position { return nil }

func (c *scanCursor) String() string { return fmt.Sprintf("row %d of the first scan", c.rows) }

// backfill finishes the first backfill in the checkpoint.
func (a *attempt) backfill(ctx context.Context) (err error) {
	current := a.base.Backfills[0]
	t := a.plan.find(current.Table)
	if a.snapshot == nil || !slices.Contains(a.scanned, t.Table) {
		a.closeSnapshot()
		a.scanned, a.resumed = []*source.Table{t.Table}, true
		if a.snapshot, err = a.plan.db.Snapshot(ctx, a.scanned); err != nil {
			return err
		}
	}
	scan := t.remaining(current)
	current.Order, current.After, current.Through = t.names(scan.Order), scan.From, scan.Through
	a.setBackfills(slices.Concat([]checkpoint.Backfill{current}, a.base.Backfills[1:]))
	if !a.resumed {
		scan.Through = nil // no row lies beyond it, and the server need not test each
	}

	log := a.Log.With(zap.Stringer("table", t), zap.Int64("estimated_rows", t.EstimatedRows))
	log.Info("publishing the rows already in the table", zap.Int64("done", current.Rows))
	a.setState(Backfilling)
	at, logged := &scanCursor{rows: current.Rows}, time.Now()
	err = a.snapshot.Scan(ctx, scan, func(row *source.Row) error {
		if at.next(row, scan.Order); at.rows%1024 == 0 && time.Since(logged) > 5*time.Second {
			logged = time.Now()
			log.Info("still publishing the rows already in the table", zap.Int64("done", at.rows))
		}
		return a.put(ctx, row, mark{a.base, at})
	})
	if err != nil {
		return err
	}
	log.Info("read the rows already in the table", zap.Int64("done", at.rows))
	a.setBackfills(a.base.Backfills[1:])
	return a.put(ctx, nil, mark{state: a.base})
}

func (a *attempt) setBackfills(backfills []checkpoint.Backfill) {
	state := *a.base
	state.Backfills = backfills
	a.base = &state
}
