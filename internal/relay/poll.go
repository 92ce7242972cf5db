package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/source"
)

// DefaultPollInterval is how long a source that has found few rows waits before it polls again.
const DefaultPollInterval = 100 * time.Millisecond

// What one poll of a table reads at most. It is copied, so that no query stays open while the sink is slow.
const (
	maxPolledRows  = 5000
	maxPolledBytes = 4 << 20
)

// errColumnsChanged ends an attempt before it has made a dead letter of less than the whole row.
var errColumnsChanged = errors.New("a table has a new column")

// A poller reads one table's unmarked rows. It keeps no cursor, which a late commit could fall behind.
type poller struct {
	*table
	limit int    // follows the size of the rows
	first digest // of the last poll's first row
}

// poll publishes round after round. Each begins once the last one's rows are marked or deleted, and so sees none of them.
func (a *attempt) poll(ctx context.Context) error {
	var pollers []*poller
	for _, t := range a.plan.tables {
		pollers = append(pollers, &poller{table: t, limit: 16})
	}
	a.Log.Info("polling")
	a.setState(Polling)
	var page page
	for {
		began, more := time.Now(), false
		a.update(func() { a.lag.waiting = cmp.Or(a.lag.waiting, began) }) // until a round has left nothing
		for _, p := range pollers {
			full, err := a.pollTable(ctx, p, &page)
			if more = more || full; err != nil {
				return err
			}
		}
		a.buffer.flush()
		if err := a.cleaner.await(ctx, 0); err != nil {
			return err
		}
		a.lastRound = a.cleaner.takeDone()
		if !more {
			a.update(func() { a.lag.waiting = time.Time{} })
			if err := wait.For(ctx, a.PollInterval-time.Since(began)); err != nil {
				return err
			}
		}
	}
}

// pollTable reports whether it has left rows for the next round.
func (a *attempt) pollTable(ctx context.Context, p *poller, page *page) (more bool, err error) {
	order, _ := p.order()
	scan := source.Scan{Table: p.Table, Where: p.unmarked(), Order: order, Limit: p.limit}
	err = persist(ctx, a.Log, p.table, func() error {
		page.reset()
		if err := a.pollEditor.Scan(ctx, scan, page.add); err != nil || len(page.rows) == 0 {
			return err
		}
		names, err := a.pollEditor.Columns(ctx, p.Table)
		if slices.ContainsFunc(names, func(name string) bool { return p.Find(name) < 0 }) {
			return errColumnsChanged
		}
		return err
	})
	if err != nil {
		return false, err
	}
	if more = page.overflowed || len(page.rows) == p.limit; more {
		p.limit = min(maxPolledRows, 8*p.limit, max(1, len(page.rows)*maxPolledBytes/page.size))
	}

	var first digest
	if len(page.rows) > 0 {
		if first = digestOf(&page.rows[0], p.identity()); first == p.first {
			a.undone = a.lastRound // so that the next attempt does not publish them again
			return false, p.undone()
		}
	}
	p.first = first
	for i := 0; i < len(page.rows) && err == nil; i++ {
		err = a.put(ctx, &page.rows[i], mark{state: a.base, cursor: pollCursor{}})
	}
	return more, err
}

// A page is a copy of the rows of one poll.
type page struct {
	rows       []source.Row
	values     [][]byte
	bytes      []byte
	size       int
	overflowed bool
}

func (p *page) reset() {
	if cap(p.bytes) > 2*maxPolledBytes {
		p.bytes = nil
	}
	clear(p.values)
	*p = page{rows: p.rows[:0], values: p.values[:0], bytes: p.bytes[:0], size: 1}
}

func (p *page) add(row *source.Row) error {
	if p.overflowed = p.size > maxPolledBytes; p.overflowed {
		return nil // the next round has it
	}
	first := len(p.values)
	for _, value := range row.Values {
		if start := len(p.bytes); len(value) > 0 {
			p.bytes = append(p.bytes, value...)
			value = p.bytes[start:]
		}
		p.values, p.size = append(p.values, value), p.size+len(value)
	}
	p.rows = append(p.rows, *row)
	p.rows[len(p.rows)-1].Values = p.values[first:]
	return nil
}

// A pollCursor is no place at all.
type pollCursor struct{}

func (pollCursor) Position() source.Position { return nil }
func (pollCursor) String() string            { return "a poll" }
