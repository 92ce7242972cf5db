package consumer

import (
	"context"
	"sync"
	"time"
)

// holdsOlder reports whether an event that was sent before a time can still be read again.
type holdsOlder func(time.Time) (bool, error)

// startPruning deletes old rows from the table, now and then, until stop is called.
func (c *Consumer[Tx]) startPruning(ctx context.Context, holds holdsOlder) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	every := min(max(c.opts.Retain/10, time.Second), 10*time.Minute)
	var pruner sync.WaitGroup
	pruner.Go(func() {
		for more := true; more; more = sleep(ctx, jittered(every)) {
			if err := c.prune(ctx, holds); err != nil && ctx.Err() == nil {
				c.opts.Log.Warn("cannot prune the processed events", "cause", err)
			}
		}
	})
	return func() { cancel(); pruner.Wait() }
}

// prune by default spares the events that a group would read again if it lost its offsets, as one does that rests for a week.
func (c *Consumer[Tx]) prune(ctx context.Context, holds holdsOlder) error {
	if c.retainIsSet {
		return c.table.prune(ctx, c.opts.Retain)
	}
	const forever = 20 * 365 * 24 * time.Hour
	for age := c.opts.Retain; age < forever; age *= 2 {
		if held, err := holds(time.Now().Add(-age)); err != nil {
			return err
		} else if !held {
			return c.table.prune(ctx, age)
		}
	}
	return nil
}
