package relay

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// A mark is a checkpoint in the making: a state, and how far the reader has come since.
type mark struct {
	state  *checkpoint.Checkpoint
	cursor source.Cursor // nil if no further; a scanCursor during a backfill
}

func (m mark) checkpoint() checkpoint.Checkpoint {
	c := *m.state
	switch at := m.cursor.(type) {
	case nil, pollCursor:
	case *scanCursor:
		c.Backfills = slices.Clone(c.Backfills)
		c.Backfills[0].After, c.Backfills[0].Rows = at.key, at.rows
	default:
		c.Position = at.Position()
	}
	return c
}

// A load is a batch, and what is known of the rows in it.
type load struct {
	sink.Batch
	after       mark // no row up to here is missing from this load and those before it
	cleanups    []checkpoint.Cleanup
	deadLetters int
	oldest      time.Time // when the first row from the log was committed, or the first of a poll was read
	behind      time.Time // when the last row was, if more are known to be waiting
}

// weight is about the memory that l takes until it is written.
func (l *load) weight() int {
	const perRecord = 200 // its structs
	return l.Size() + perRecord*len(l.Records)
}

// An urgency is how long the writer leaves a load in the buffer.
type urgency int

const (
	quiet     urgency = iota // nothing new
	moved                    // progress, but no rows
	gathering                // rows, and more are known to be waiting
	due                      // the newest rows there are, or as many as fit
)

type patience [due + 1]time.Duration

var usualPatience = patience{
	quiet:     sink.Heartbeat, // storing the same checkpoint again shows that the source is still ours
	moved:     3 * time.Second,
	gathering: 50 * time.Millisecond,
	due:       0,
}

var errClosed = errors.New("the writer has stopped")

// A buffer holds the load that the reader is filling, while the writer has the
// other. Those two are all the events that a source keeps in memory.
type buffer struct {
	wake chan struct{} // tells the writer that the urgency has risen

	mu      sync.Mutex
	room    sync.Cond
	filling *load
	urgency urgency
	closed  bool
	scanned scanCursor // a copy of the last one that was put, as a scan reuses its own
	// The weight of a full load starts small and follows what the sink manages,
	// so that a slow link gets batches that it can carry in time.
	limit    int
	maxLimit func() int
}

const minBatch = 256 << 10

func newBuffer(maxBatch func() int, start mark) *buffer {
	b := &buffer{wake: make(chan struct{}, 1), filling: &load{after: start}, limit: minBatch, maxLimit: maxBatch}
	b.room.L = &b.mu
	return b
}

// put adds a row, which may be nil, once there is room. It returns the size of what that leaves to clean up.
func (b *buffer) put(layout *layout, row *source.Row, after mark) (uncleaned int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for row != nil && b.filling.weight() >= b.limit && !b.closed {
		b.room.Wait()
	}
	if b.closed {
		return 0, errClosed
	}
	level := moved
	if row != nil {
		if err := b.filling.add(layout.Mapping, row, after.cursor); err != nil {
			return 0, err
		}
		if layout.key != nil {
			uncleaned = layout.note(&b.filling.cleanups, row)
		}
		if level = due; row.Behind && b.filling.weight() < b.limit {
			level = gathering
		}
	}
	if at, borrowed := after.cursor.(*scanCursor); borrowed {
		after.cursor = b.scanned.set(at)
	}
	b.filling.after = after
	b.raise(level)
	return uncleaned, nil
}

// flush says that no more rows will come until those in the buffer are written.
func (b *buffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.urgency == gathering {
		b.raise(due)
	}
}

func (l *load) add(mapping *transform.Mapping, row *source.Row, at source.Cursor) error {
	if _, scanned := at.(*scanCursor); l.oldest.IsZero() && !scanned {
		l.oldest = row.Committed
	}
	if l.behind = (time.Time{}); row.Behind {
		l.behind = row.Committed
	}
	dead := len(l.Dead)
	err := mapping.Append(&l.Batch, row, at)
	if len(l.Dead) > dead {
		l.deadLetters++
	}
	return err
}

func (b *buffer) raise(level urgency) {
	if level > b.urgency {
		b.urgency = level
		select {
		case b.wake <- struct{}{}:
		default:
		}
	}
}

// await returns when the load is to be sent.
func (b *buffer) await(patience patience) {
	deadline := time.Now().Add(patience[quiet])
	for {
		b.mu.Lock()
		left := min(time.Until(deadline), patience[b.urgency])
		b.mu.Unlock()
		if left <= 0 {
			return
		}
		deadline = time.Now().Add(left)
		select {
		case <-b.wake:
		case <-time.After(left):
		}
	}
}

// take returns the load, and leaves the spent, reset one in its place. It
// reports whether the buffer is closed, so that no load will follow.
func (b *buffer) take(spent *load) (full *load, last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.filling.after.cursor == &b.scanned {
		b.filling.after.cursor = new(scanCursor).set(&b.scanned)
	}
	full, *spent = b.filling, load{Batch: spent.Batch, after: b.filling.after}
	b.filling, b.urgency = spent, quiet
	b.room.Signal()
	return full, b.closed
}

// adapt takes note of how long a load took to write, and aims well within the sink's 10 s.
func (b *buffer) adapt(weight int, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if took > 5*time.Second {
		b.limit = max(b.limit/2, minBatch)
	} else if weight >= b.limit && took < 2500*time.Millisecond {
		b.limit *= 2
	}
	b.limit = min(b.limit, b.maxLimit())
}

// close ends the filling. What is in the buffer can still be taken.
func (b *buffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.raise(due)
	b.room.Signal()
}
