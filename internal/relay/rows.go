package relay

import (
	"context"
	"slices"
	"time"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// queryable leaves out log messages, which leave nothing to look at.
func (p *plan) queryable() []*table {
	return slices.DeleteFunc(slices.Clone(p.tables), func(t *table) bool { return t.Messages })
}

// tour returns one for scanning those of the tables that can be queried. The caller closes it.
func (p *plan) tour(tables []*table) *source.Tour {
	var stops []*source.Table
	for _, t := range tables {
		if !t.Messages {
			stops = append(stops, t.Table)
		}
	}
	return source.NewTour(p.db, stops)
}

// A Window is the rows that a checkpoint is to be held against.
type Window struct {
	Since      time.Time // a table without a time is taken whole
	Checkpoint checkpoint.Checkpoint
	Ordered    bool // whether the rows are to come as in a first start
}

// A Scanned is a row of a Window.
type Scanned struct {
	Outcome
	// Time is the row's own, or zero.
	Time time.Time
	// Awaited is set if a first start or a poll has yet to reach it.
	Awaited bool
}

// Timed reports whether every table says when its events happened.
func (m *Mapper) Timed() bool {
	return !slices.ContainsFunc(m.plan.queryable(), func(t *table) bool { return !t.mapping.Timed() })
}

// Scan passes each what the rows of a window become. It fails if the checkpoint is not one of this database.
func (m *Mapper) Scan(ctx context.Context, w Window, each func(Scanned) error) error {
	if err := m.plan.admit(ctx, w.Checkpoint); err != nil {
		return err
	}
	m.env.Pass = w.Checkpoint.Pass
	tour := m.plan.tour(m.plan.tables)
	defer tour.Close()
	for _, t := range m.plan.queryable() {
		scan, awaited := source.Scan{Table: t.Table, Where: t.since(w.Since)}, m.awaited(t, w.Checkpoint)
		if w.Ordered {
			scan.Order, _ = t.order()
		}
		err := tour.Scan(ctx, scan, func(row *source.Row) error {
			at, timed := t.mapping.Time(row)
			if !timed {
				at = time.Time{}
			} else if at.Before(w.Since) {
				return nil
			}
			outcome, err := m.Map(row)
			if err != nil {
				return err
			}
			return each(Scanned{outcome, at, awaited(row)})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// since spares the scan most rows before a time. What the database cannot judge is left to the mapping.
func (t *table) since(at time.Time) []source.Condition {
	column := t.mapping.TimeColumn()
	if column < 0 || !t.Columns[column].Kind.IsTime() || at.Year() <= 1970 {
		return nil
	}
	if t.Columns[column].Kind == source.WallTime {
		at = at.Add(-24 * time.Hour) // whatever its zone
	}
	return []source.Condition{source.NotBefore(t.Table, column, at)}
}

func (m *Mapper) awaited(t *table, c checkpoint.Checkpoint) func(*source.Row) bool {
	if !m.plan.poll && !slices.Contains(c.Tables, t.String()) {
		return func(*source.Row) bool { return true }
	}
	scanning := m.plan.poll || slices.ContainsFunc(c.Backfills, func(b checkpoint.Backfill) bool { return b.Table == t.String() })
	mark := t.mapping.PublishedColumn()
	return func(row *source.Row) bool { return scanning && (mark < 0 || !row.Marked(mark)) }
}

// Unread passes each what the rows become that the log has after a checkpoint.
// If the log cannot supply them, none is on its way, and gap says why.
func (m *Mapper) Unread(ctx context.Context, c checkpoint.Checkpoint, each func(Outcome) error) (gap *problem.Problem, err error) {
	if m.plan.poll || len(c.Tables) == 0 {
		return nil, nil
	}
	if err := m.plan.db.Verify(ctx, c.Position); err != nil && source.IsGap(gravest(err)) {
		return gravest(err), nil
	} else if err != nil {
		return nil, err
	}
	for _, t := range m.plan.added(c) {
		m.plan.db.Ignore(t.Table)
	}
	return nil, m.plan.db.Unread(ctx, c.Position, m.mapping(each))
}

// Lookup passes each what the rows become whose id column holds a value. It
// reports whether that was sure to find an event with that id, without a Search.
func (m *Mapper) Lookup(ctx context.Context, value string, each func(Outcome) error) (sure bool, err error) {
	sure = true
	tour := m.plan.tour(m.plan.tables)
	defer tour.Close()
	for _, t := range m.plan.queryable() {
		column := t.mapping.IDColumn()
		if sure = sure && t.holdsIDs(); column < 0 {
			continue
		}
		scan := source.Scan{Table: t.Table, Where: []source.Condition{source.HoldsID(t.Table, column, value)}}
		if err := tour.Scan(ctx, scan, m.mapping(each)); err != nil {
			return false, err
		}
	}
	return sure, nil
}

// holdsIDs reports whether a column has the events' ids as they are published.
func (t *table) holdsIDs() bool {
	column := t.mapping.IDColumn()
	return column >= 0 && (t.Columns[column].Kind == source.Text || t.Columns[column].Kind == source.Binary)
}

// Search passes each what the rows with an event id become, in the tables whose ids only the mapping knows.
func (m *Mapper) Search(ctx context.Context, id string, each func(Outcome) error) error {
	tour := m.plan.tour(m.plan.tables)
	defer tour.Close()
	for _, t := range m.plan.queryable() {
		if t.holdsIDs() {
			continue
		}
		err := tour.Scan(ctx, source.Scan{Table: t.Table}, m.mapping(func(o Outcome) error {
			if o.ID() != id {
				return nil
			}
			return each(o)
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// ID returns the event's id, or "" for a row that is filtered out.
func (o Outcome) ID() string {
	if len(o.Records) == 0 {
		return string(o.DeadID)
	}
	return string(transform.PartsOf(&o.Records[0]).ID)
}
