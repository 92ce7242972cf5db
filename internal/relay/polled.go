package relay

import (
	"context"
	"slices"
	"time"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/source"
)

// trustKeysFor is how long a polled key is taken to stand for the same row. Later it may stand for
// another, as after a TRUNCATE or a failover, and a poll would never see that one once it is marked.
const trustKeysFor = time.Second

// beginRound notes when the rows were read that are added from now on.
func (c *cleaner) beginRound(at time.Time) { c.mu.Update(func() { c.polled = at }) }

// cleanPolled leaves alone the rows that are not those which were published. With what an
// earlier attempt has left, it fails if a poll would still find any of those that are.
func (c *cleaner) cleanPolled(ctx context.Context, t *table, cleanup checkpoint.Cleanup, polled time.Time) error {
	for some := range slices.Chunk(keysOf(cleanup), rowsAtOnce) {
		var left []source.Key
		err := persist(ctx, c.log, t, func() (err error) {
			keys := some
			if time.Since(polled) > trustKeysFor {
				keys, err = c.unchanged(ctx, t, cleanup, some)
			}
			if err == nil && len(keys) > 0 {
				err = c.editor.Apply(ctx, t.cleanup(keys))
			}
			if err == nil && polled.IsZero() {
				left, err = c.unchanged(ctx, t, cleanup, some)
			}
			return err
		})
		if err != nil {
			return err
		} else if len(left) > 0 {
			return t.undone()
		}
	}
	return nil
}

// unchanged returns those of some keys whose rows are unmarked, and still as they were published.
func (c *cleaner) unchanged(ctx context.Context, t *table, cleanup checkpoint.Cleanup, some []source.Key) (same []source.Key, err error) {
	published := map[digest]bool{}
	for d := range slices.Chunk(cleanup.Digests, len(digest{})) {
		published[digest(d)] = true
	}
	var digested []int
	for _, name := range cleanup.Digested {
		if digested = append(digested, t.Find(name)); slices.Contains(digested, -1) {
			return nil, nil // there is no telling, and a repeat is better than a loss
		}
	}
	scan := source.Scan{Table: t.Table, Where: append(t.unmarked(), source.Among(t.PrimaryKey, some))}
	err = c.editor.Scan(ctx, scan, func(row *source.Row) error {
		if published[digestOf(keyOf(row, digested))] {
			same = append(same, keyOf(row, t.PrimaryKey))
		}
		return nil
	})
	return same, err
}
