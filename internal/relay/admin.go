package relay

import (
	"context"
	"errors"
	"slices"

	"github.com/cenkalti/backoff/v5"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// The places to reset a source to, besides a position in its log.
const (
	FromRows = "rows" // the unmarked rows in the tables, and then the log
	FromNow  = "now"
)

// Confirm is told what is about to be discarded, and returns an error to prevent it.
type Confirm func(consequences []string) error

// Checkpoint returns the source's checkpoint, and disturbs nobody. That of a
// source which has never run is the zero value.
func (r *Relay) Checkpoint(ctx context.Context) (checkpoint.Checkpoint, error) {
	stored, err := r.Store.Peek(ctx, r.Name)
	if errors.Is(err, sink.ErrCheckpointLost) {
		err = source.Gap(r.Name, "the source has run before, but its checkpoint was deleted")
	}
	if err != nil {
		return checkpoint.Checkpoint{}, err
	}
	return checkpoint.Decode(stored)
}

// Reset replaces the checkpoint with one at from. A running copy picks it up.
func (r *Relay) Reset(ctx context.Context, from string, confirm Confirm) error {
	p, err := r.makePlan(ctx)
	if p != nil {
		defer p.db.Close()
	}
	if err != nil {
		return err
	}
	old, discarded, err := r.discardable(ctx)
	if err == nil && old.Position != nil {
		if err = p.db.Recognize(ctx, old.Position); problem.Lasting(err) {
			discarded += ", and stop whatever is running from it, although " + problem.List(err)[0].Cause
			old, err = checkpoint.Checkpoint{}, nil
		}
	}
	if err != nil {
		return err
	}
	prepare := p.prepareMove
	if p.poll {
		prepare = p.preparePoll
	} else if from == FromRows || from == FromNow {
		prepare = p.prepareRestart
	}
	consequences, apply, err := prepare(ctx, old, from)
	if err != nil {
		return err
	}
	if err := confirm(append([]string{discarded}, consequences...)); err != nil {
		return err
	}

	// This stops the running copy, and keeps it from starting while the database is changed.
	if err := r.amend(ctx, func(c *checkpoint.Checkpoint) { c.State = checkpoint.Resetting }); err != nil {
		return err
	}
	next, err := apply()
	if err != nil {
		return err
	}
	return r.amend(ctx, func(c *checkpoint.Checkpoint) { *c = next })
}

// A reset makes the new checkpoint, once nothing is running from the old one.
type reset func() (checkpoint.Checkpoint, error)

func (p *plan) prepareRestart(ctx context.Context, old checkpoint.Checkpoint, from string) (consequences []string, _ reset, err error) {
	var scan []*source.Table
	outcome := "skip every event that has not been published yet"
	if from == FromRows {
		outcome = "publish every unmarked row in the tables, under the same ids as before; unpublished events whose rows were deleted are lost"
		scan, err = p.toScan(ctx, checkpoint.Checkpoint{}, StartExisting)
	}
	return append(dropped(p, "drop and recreate"), outcome), func() (checkpoint.Checkpoint, error) {
		if err := p.db.Forget(ctx); err != nil {
			return old, err
		}
		next, snapshot, err := p.align(ctx, checkpoint.Checkpoint{Position: p.catalog.Origin, Pass: old.Pass}, scan)
		if snapshot != nil {
			snapshot.Close()
		}
		return next, err
	}, err
}

func (p *plan) preparePoll(ctx context.Context, old checkpoint.Checkpoint, from string) (consequences []string, _ reset, err error) {
	if from != FromRows {
		return nil, nil, problem.New("a source that polls has no place in a log: it publishes whatever is unmarked").
			WithFix("use --from rows, after marking or deleting the rows that are to be skipped")
	}
	if !old.Polled {
		consequences = dropped(p, "drop")
	}
	return append(consequences, "publish every unmarked row in the tables"), func() (checkpoint.Checkpoint, error) {
		return checkpoint.Checkpoint{Position: p.catalog.Origin, Polled: true, Pass: old.Pass}, p.db.Forget(ctx)
	}, nil
}

func (p *plan) prepareMove(ctx context.Context, old checkpoint.Checkpoint, place string) (consequences []string, _ reset, err error) {
	consequences = []string{"go on from " + place + ", which repeats or skips the events between there and the checkpoint"}
	for _, t := range p.added(old) {
		consequences = append(consequences, "follow "+t.String()+" from there, and leave out the rows that it had before")
	}
	move := func() (checkpoint.Checkpoint, error) {
		position, err := p.db.Seek(ctx, old.Position, place)
		return p.movedTo(old, position), err
	}
	_, err = move() // it changes nothing; but by the time that the owner has stopped, the log may have moved on
	return consequences, move, err
}

// Pass lets the source go past a row that is too large to publish.
func (r *Relay) Pass(ctx context.Context, digest string, confirm Confirm) error {
	if c, err := r.Checkpoint(ctx); err != nil {
		return err
	} else if c.Position == nil {
		return problem.New("the source %s has never run", r.Name).WithFix("name the source whose error gave this command")
	}
	err := confirm([]string{"go past the row " + digest + " without publishing it; its dead letter will lack the large values"})
	if err != nil {
		return err
	}
	return r.amend(ctx, func(c *checkpoint.Checkpoint) {
		if !slices.Contains(c.Pass, digest) {
			c.Pass = append(c.Pass, digest)
		}
	})
}

// Remove stops the source for good, and drops what it keeps in the database.
func (r *Relay) Remove(ctx context.Context, confirm Confirm) error {
	p, err := r.makePlan(ctx) // its tables may well be gone
	if p == nil {
		return err
	}
	defer p.db.Close()
	old, discarded, err := r.discardable(ctx)
	if err == nil && old.Position != nil {
		err = p.db.Recognize(ctx, old.Position) // or it may be a namesake's
	}
	if err != nil {
		return err
	}
	consequences := []string{discarded}
	if !old.Polled {
		consequences = append(consequences, dropped(p, "drop")...)
	}
	consequences = append(consequences, "stop the source for good; its events and dead letters stay in their topics")
	if err := confirm(consequences); err != nil {
		return err
	}
	if err := r.amend(ctx, func(c *checkpoint.Checkpoint) { *c = checkpoint.Checkpoint{State: checkpoint.Removed} }); err != nil {
		return err
	}
	return p.db.Forget(ctx)
}

func dropped(p *plan, verb string) (consequences []string) {
	for _, owned := range p.db.Owned() {
		consequences = append(consequences, verb+" "+owned)
	}
	return consequences
}

// discardable returns the checkpoint, and words for discarding it. One that is
// lost or damaged counts as none; one that cannot be read for now does not.
func (r *Relay) discardable(ctx context.Context) (c checkpoint.Checkpoint, consequence string, err error) {
	switch c, err = r.Checkpoint(ctx); {
	case problem.Lasting(err):
		return c, "replace the checkpoint, of which it is known only that " + problem.List(err)[0].Cause, nil
	case c.Position == nil || c.Polled:
		return c, "replace the checkpoint, which has no position", err
	}
	return c, "discard the checkpoint at " + r.Place(c.Position), err
}

// amend fences the source's owner and changes its checkpoint. It tries a few
// times, as a running copy may claim the source back in between.
func (r *Relay) amend(ctx context.Context, change func(*checkpoint.Checkpoint)) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := r.amendOnce(ctx, change)
		if !errors.Is(err, sink.ErrFenced) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(5))
	return err
}

func (r *Relay) amendOnce(ctx context.Context, change func(*checkpoint.Checkpoint)) error {
	session, stored, err := r.Store.Claim(ctx, r.Name)
	if err != nil {
		return err
	}
	defer session.Close()
	c, _ := checkpoint.Decode(stored) // a damaged one is what a reset is for
	change(&c)
	batch := &sink.Batch{}
	if batch.Checkpoint, err = c.Encode(); err != nil {
		return err
	}
	return session.Commit(ctx, batch)
}
