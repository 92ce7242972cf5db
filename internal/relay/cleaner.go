package relay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/checkpoint"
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

	mu      sync.Mutex
	durable []checkpoint.Cleanup
	// uncleaned counts these and the rows that are still on their way to the sink.
	uncleaned int
	progress  chan struct{} // closed and replaced when uncleaned falls
	wake      chan struct{}
}

func newCleaner(p *plan, log *zap.Logger) *cleaner {
	return &cleaner{plan: p, log: log, progress: make(chan struct{}), wake: make(chan struct{}, 1)}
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
	for {
		c.mu.Lock()
		enough, progress := c.uncleaned <= atMost, c.progress
		c.mu.Unlock()
		if enough {
			return nil
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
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
	if err := c.clean(ctx, taken, false); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.durable, c.uncleaned = c.durable[len(taken):], c.uncleaned-sizeOf(taken)
	close(c.progress)
	c.progress = make(chan struct{})
	return nil
}

// clean does what the configuration now asks for some rows. Stored ones are from an earlier attempt.
func (c *cleaner) clean(ctx context.Context, cleanups []checkpoint.Cleanup, stored bool) error {
	for _, t := range c.plan.tables {
		var rows []source.Key
		var transactions []uint32
		for _, cleanup := range cleanups {
			if cleanup.Table != t.String() || !t.cleansUp() || !slices.Equal(cleanup.Columns, t.names(t.PrimaryKey)) {
				continue
			}
			keys, err := c.keysOf(ctx, t, cleanup, stored)
			if err != nil {
				return err
			}
			rows, transactions = append(rows, keys...), append(transactions, cleanup.Transactions...)
		}
		for keys := range slices.Chunk(rows, rowsAtOnce) {
			change := t.cleanup(keys)
			change.Transactions = transactions
			if err := persist(ctx, c.log, t, func() error { return c.editor.Apply(ctx, change) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// keysOf leaves out the keys that have come to stand for other rows since they were
// stored, as after a TRUNCATE or a failover. A poll would never see those rows.
func (c *cleaner) keysOf(ctx context.Context, t *table, cleanup checkpoint.Cleanup, stored bool) (keys []source.Key, err error) {
	for _, key := range cleanup.Rows() {
		keys = append(keys, key)
	}
	if !stored || len(cleanup.Digests) == 0 {
		return keys, nil
	}
	published := map[digest]bool{}
	for d := range slices.Chunk(cleanup.Digests, len(digest{})) {
		published[digest(d)] = true
	}
	var same []source.Key
	for some := range slices.Chunk(keys, rowsAtOnce) {
		err := persist(ctx, c.log, t, func() error {
			return c.editor.Scan(ctx, source.Scan{Table: t.Table, Where: []source.Condition{source.Among(t.PrimaryKey, some)}}, func(row *source.Row) error {
				if published[digestOf(row)] {
					same = append(same, keyOf(row, t.PrimaryKey))
				}
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return same, nil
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
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
