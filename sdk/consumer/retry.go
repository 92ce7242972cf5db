package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/cdc/cdc/sdk/event"
)

const (
	maxBackoff   = 30 * time.Second
	outagePause  = time.Second
	probeTimeout = 10 * time.Second
	// maxSevered is how many lost connections are not held against an event. One whose handler breaks every connection must not stay for ever.
	maxSevered = 3
)

// A delivery is an event on its way through a pool.
type delivery struct {
	event.Event
	// bury makes it a dead letter, and is nil once it has.
	bury func(reason error) error
	// finish is called once it is processed or buried.
	finish func()

	failures, severed int
	alone             bool  // whether it must not share a transaction
	fatal             error // why it is to be buried
}

// advance takes one step with the first events of a key. It returns how many are finished, or else how long the key is to rest.
func (c *Consumer[Tx]) advance(ctx context.Context, batch []*delivery, warn func(string, error)) (finished int, rest time.Duration) {
	first := batch[0]
	if first.fatal == nil {
		events := make([]event.Event, len(batch))
		for i, d := range batch {
			events[i] = d.Event
		}
		switch err := c.attempt(ctx, events); {
		case err == nil:
			return len(batch), 0
		case ctx.Err() != nil: // it is left to the next owner
			return 0, outagePause
		case isOutage(err):
			warn("waiting for the database or the schemas", err)
			return 0, jittered(outagePause)
		case len(batch) > 1: // find out which it was
			for _, d := range batch {
				d.alone = true
			}
			return 0, 0
		default:
			if finished, rest = c.blame(ctx, first, err); first.fatal == nil {
				return finished, rest
			}
		}
	}
	if err := c.giveUp(ctx, first); err != nil {
		warn("cannot write a dead letter; its key waits", err)
		return 0, jittered(outagePause)
	}
	return 1, 0
}

func (c *Consumer[Tx]) giveUp(ctx context.Context, d *delivery) error {
	if d.bury != nil {
		if err := d.bury(d.fatal); err != nil {
			return err
		}
		d.bury = nil
		c.opts.Log.Error("an event went to the dead letters", "event_id", d.ID, "event_type", d.Type, "cause", d.fatal)
	}
	if d.failures == 0 { // it is malformed, and its id may be too
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return c.table.markDead(ctx, d.Event)
}

// blame holds a failure against an event, unless the database is down, or the event was committed after all.
func (c *Consumer[Tx]) blame(ctx context.Context, d *delivery, failure error) (finished int, rest time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	d.alone = true
	_, lost := errors.AsType[severed](failure)
	switch done, err := c.table.has(ctx, d.Event); {
	case done:
		return 1, 0
	case err != nil:
		return 0, jittered(outagePause)
	case lost && d.severed < maxSevered:
		d.severed++
		return 0, jittered(c.opts.Backoff)
	}
	if d.failures++; d.failures >= c.opts.Attempts || isPermanent(failure) {
		d.fatal = failure
		return 0, 0
	}
	c.opts.Log.Warn("a handler failed; retrying", "event_id", d.ID, "event_type", d.Type, "attempt", d.failures, "cause", failure)
	rest = c.opts.Backoff
	for i := 1; i < d.failures && rest < maxBackoff; i++ {
		rest = min(2*rest, maxBackoff)
	}
	return 0, jittered(rest)
}

func jittered(d time.Duration) time.Duration { return d - d/4 + rand.N(d/2+1) }

// sleep reports whether it was left to do so.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
