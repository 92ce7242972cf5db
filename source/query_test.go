package source_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cdc/cdc/source"
)

// A tally is a database, and its one snapshot, that notes how many tables each snapshot has had.
type tally struct {
	source.Database
	closedTo  *source.Table
	held      []*source.Table
	sizes     []int
	scanTakes time.Duration
}

func (d *tally) Snapshot(_ context.Context, tables []*source.Table) (source.Snapshot, error) {
	if d.held != nil {
		return nil, errors.New("the last snapshot is still open")
	} else if slices.Contains(tables, d.closedTo) {
		return nil, errors.New("denied")
	}
	d.held, d.sizes = tables, append(d.sizes, len(tables))
	return d, nil
}

func (d *tally) Scan(_ context.Context, scan source.Scan, _ func(*source.Row) error) error {
	if !slices.Contains(d.held, scan.Table) {
		return errors.New("not in the snapshot")
	}
	time.Sleep(d.scanTakes)
	return nil
}

func (d *tally) Close() { d.held = nil }

func TestTourSharesSnapshotsAmongSmallTables(t *testing.T) { synctest.Test(t, testTour) }

func testTour(t *testing.T) {
	for name, c := range map[string]struct {
		rows      []int64
		closedTo  int // counted from 1
		sizes     []int
		errors    []string
		scanTakes time.Duration
	}{
		"many":   {rows: make([]int64, 130), sizes: []int{64, 64, 2}},
		"large":  {rows: []int64{10, 10, 5e6, 10, 10}, sizes: []int{2, 1, 2}},
		"slow":   {rows: make([]int64, 5), scanTakes: 150 * time.Millisecond, sizes: []int{5, 3, 1}},
		"denied": {rows: make([]int64, 3), closedTo: 2, sizes: []int{1, 1}, errors: []string{"2: denied"}},
	} {
		db := &tally{scanTakes: c.scanTakes}
		var tables []*source.Table
		for i, rows := range c.rows {
			if tables = append(tables, &source.Table{EstimatedRows: rows}); i+1 == c.closedTo {
				db.closedTo = tables[i]
			}
		}
		var errs []string
		tour := source.NewTour(db, tables)
		for i, table := range tables {
			if err := tour.Scan(t.Context(), source.Scan{Table: table}, nil); err != nil {
				errs = append(errs, fmt.Sprint(i+1, ": ", err))
			}
		}
		tour.Close()
		if diff := cmp.Diff([]any{c.sizes, c.errors, 0}, []any{db.sizes, errs, len(db.held)}); diff != "" {
			t.Errorf("%s: the snapshots' sizes, the errors and the tables left locked (-want +got):\n%s", name, diff)
		}
	}
}
