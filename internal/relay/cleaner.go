package relay

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/source"
)

const (
	// maxUncleaned bounds the bytes of keys that await their clean-up. Every checkpoint holds them.
	maxUncleaned = 192 << 10
	// rowsAtOnce keeps each statement's locks brief.
	rowsAtOnce = 1000
	// cleanupGather is how long rows may wait for others, to share a statement.
	cleanupGather = 20 * time.Millisecond
)

// A cleaner marks or deletes the rows that are durable in the sink. Until it has,
// they are in every checkpoint, so that the next attempt can finish its work.
type cleaner struct {
	plan   *plan
	editor source.Editor // nil if no table is cleaned up
	log    *zap.Logger

	mu      wait.Monitor
	durable []checkpoint.Cleanup
	done    []checkpoint.Cleanup // kept only for a poll
	// uncleaned counts these and the rows that are still on their way to the sink.
	uncleaned int
	wake      chan struct{}
}

func newCleaner(p *plan, log *zap.Logger) *cleaner {
	return &cleaner{plan: p, log: log, wake: make(chan struct{}, 1)}
}

// expect counts a row that has been read, and reports whether the reader has to wait.
func (c *cleaner) expect(size int) (full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uncleaned += size
	return c.uncleaned >= maxUncleaned
}

// await returns once at most some bytes of keys await their clean-up.
func (c *cleaner) await(ctx context.Context, atMost int) error {
	return c.mu.Await(ctx, func() bool { return c.uncleaned <= atMost })
}

// add takes rows that have just become durable.
func (c *cleaner) add(rows []checkpoint.Cleanup) {
	if len(rows) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.durable = append(c.durable, rows...)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *cleaner) pending() []checkpoint.Cleanup {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.durable)
}

// takeDone returns what has been cleaned up since it was last called.
func (c *cleaner) takeDone() (done []checkpoint.Cleanup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	done, c.done = c.done, nil
	return done
}

// close says that no more rows will be added.
func (c *cleaner) close() { close(c.wake) }

// run cleans until it is closed and has nothing left, or something fails.
func (c *cleaner) run(ctx context.Context) error {
	for range c.wake {
		if !c.plan.poll && sizeOf(c.pending()) < maxUncleaned/4 {
			time.Sleep(cleanupGather)
		}
		if err := c.drain(ctx); err != nil {
			return err
		}
	}
	return nil
}

func sizeOf(cleanups []checkpoint.Cleanup) (size int) {
	for i := range cleanups {
		size += cleanups[i].Size()
	}
	return size
}

// drain cleans all that is durable now.
func (c *cleaner) drain(ctx context.Context) error {
	taken := c.pending()
	for t, change := range c.changes(taken) {
		if err := c.apply(ctx, t, change); err != nil {
			return err
		}
	}
	c.mu.Update(func() {
		if c.plan.poll {
			c.done = append(c.done, taken...)
		}
		c.durable, c.uncleaned = c.durable[len(taken):], c.uncleaned-sizeOf(taken)
	})
	return nil
}

// covers reports whether the configuration, as it is now, has the rows cleaned up as this table's.
func (t *table) covers(c checkpoint.Cleanup) bool {
	return c.Table == t.String() && t.cleansUp() && slices.Equal(c.Columns, t.names(t.PrimaryKey))
}

// changes yields the statements for some clean-ups.
func (c *cleaner) changes(cleanups []checkpoint.Cleanup) iter.Seq2[*table, source.Change] {
	return func(yield func(*table, source.Change) bool) {
		for _, t := range c.plan.tables {
			for _, change := range t.changes(cleanups) {
				if !yield(t, change) {
					return
				}
			}
		}
	}
}

func (t *table) changes(cleanups []checkpoint.Cleanup) (changes []source.Change) {
	var keys []source.Key
	var transactions []uint32
	for _, cleanup := range cleanups {
		switch {
		case !t.covers(cleanup):
		case len(cleanup.Digests) > 0:
			changes = append(changes, t.polledChanges(cleanup)...)
		default:
			keys, transactions = append(keys, keysOf(cleanup)...), append(transactions, cleanup.Transactions...)
		}
	}
	for some := range slices.Chunk(keys, rowsAtOnce) {
		change := t.cleanup(some)
		change.Transactions = transactions
		changes = append(changes, change)
	}
	return changes
}

func (c *cleaner) apply(ctx context.Context, t *table, change source.Change) error {
	return persist(ctx, c.log, t, func() error { return c.editor.Apply(ctx, change) })
}

func keysOf(cleanup checkpoint.Cleanup) (keys []source.Key) {
	for _, key := range cleanup.Rows() {
		keys = append(keys, key)
	}
	return keys
}

// finish does what an earlier attempt has left.
func (c *cleaner) finish(ctx context.Context, stored []checkpoint.Cleanup) error {
	for t, change := range c.changes(stored) {
		err := c.apply(ctx, t, change)
		if err == nil && change.Accept != nil {
			err = c.confirm(ctx, t, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// persist repeats op for as long as the table is busy.
func persist(ctx context.Context, log *zap.Logger, t *table, op func() error) error {
	warning := rate.Sometimes{Interval: time.Minute}
	for began, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if err := op(); !errors.Is(err, source.ErrBusy) {
			return err
		}
		if time.Since(began) > 10*time.Second {
			warning.Do(func() {
				log.Warn("waiting for a transaction that has locked the table or some of its rows", zap.Stringer("table", t),
					zap.String("fix", "end that transaction; if it lasts, publishing waits too"))
			})
		}
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
}
