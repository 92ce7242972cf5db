package relay

import (
	"context"
	"errors"
	"slices"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// admit fails unless the source may go on from the checkpoint.
func (p *plan) admit(ctx context.Context, c checkpoint.Checkpoint) error {
	switch {
	case c.State == checkpoint.Removed:
		return problem.New("the source was removed with `cdc remove`").
			WithFix("take it out of the configuration, or start it anew with `cdc checkpoint reset %s --from rows` or `--from now`", p.name)
	case c.State == checkpoint.Resetting:
		return problem.Passing("the checkpoint is being reset").
			WithFix("if `cdc checkpoint reset %s` failed or was interrupted, run it again", p.name)
	case c.Position == nil:
		return nil
	case p.poll && !c.Polled && len(c.Tables) > 0:
		return problem.New("the source has followed the log, and a poll would publish every unmarked row again").
			WithFix("mark or delete the rows that were published, and run `cdc checkpoint reset %s --from rows`", p.name)
	}
	return p.db.Recognize(ctx, c.Position)
}

// examine fails unless the source can go on from the checkpoint with nothing
// missing, and returns the tables that need a backfill first.
func (p *plan) examine(ctx context.Context, c checkpoint.Checkpoint, start Start) ([]*source.Table, error) {
	editErr := p.checkEditing(ctx)
	if err := p.admit(ctx, c); err != nil {
		return nil, errors.Join(err, editErr)
	}
	if p.poll {
		return nil, editErr
	}
	if c.Polled {
		for _, left := range c.Cleanups {
			if t := p.find(left.Table); t != nil && !t.cleansUp() {
				return nil, problem.New("polling has published rows of %s that it has yet to mark or delete, and they would be published again", t).
					WithFix("give the table the `after_publish` that it had while it was polled, which was `mark` by default")
			}
		}
		c, start = checkpoint.Checkpoint{}, StartExisting // what polling has left is unpublished
	}
	verifyErr := p.db.Verify(ctx, c.Position)
	scan, err := p.toScan(ctx, c, start)
	return scan, errors.Join(verifyErr, err, editErr)
}

// checkEditing fails unless the account may do what after_publish and retain ask.
func (p *plan) checkEditing(ctx context.Context) error {
	if !p.cleansUp() {
		return nil
	}
	editor, err := p.db.Edit(ctx)
	if err != nil {
		return err
	}
	defer editor.Close()
	var errs []error
	for _, t := range p.tables {
		if t.cleansUp() {
			errs = append(errs, editor.Check(ctx, t.cleanup(nil)))
		}
		if t.options.Retain > 0 {
			errs = append(errs, editor.Check(ctx, source.Change{Table: t.Table}))
		}
	}
	return errors.Join(errs...)
}

// survey examines the stored checkpoint without claiming it. Its owner may move
// on meanwhile, which looks like a gap, so a problem counts only if seen twice.
func (r *Relay) survey(ctx context.Context, p *plan) (c checkpoint.Checkpoint, scan []*source.Table, err error) {
	look := func() {
		if c, err = r.Checkpoint(ctx); err == nil {
			scan, err = p.examine(ctx, c, r.Start)
		}
	}
	if look(); problem.Lasting(err) {
		if err = r.Store.Settle(ctx, r.Name); err == nil {
			look()
		}
	}
	return c, scan, err
}

// added returns the tables that are new to the checkpoint.
func (p *plan) added(c checkpoint.Checkpoint) []*table {
	return slices.DeleteFunc(slices.Clone(p.tables), func(t *table) bool { return slices.Contains(c.Tables, t.String()) })
}

// aligned reports whether the checkpoint follows exactly the configured tables.
func (p *plan) aligned(c checkpoint.Checkpoint) bool {
	return len(c.Tables) == len(p.tables) && !slices.ContainsFunc(c.Tables, func(name string) bool { return p.find(name) == nil })
}

// toScan returns the tables that are new to the checkpoint and whose rows are to
// be published. It makes sure that they can be read.
func (p *plan) toScan(ctx context.Context, c checkpoint.Checkpoint, start Start) (scan []*source.Table, err error) {
	var errs []error
	added := p.added(c)
	tour := p.tour(added)
	defer tour.Close()
	for _, t := range added {
		isNewShard := slices.Contains(c.Patterns, t.options.Name) // so none of its rows was sent before
		if t.Messages || start == StartNow && !isNewShard {
			continue
		}
		scan = append(scan, t.Table)
		errs = append(errs, tour.Scan(ctx, source.Scan{Table: t.Table, Limit: 1}, func(*source.Row) error {
			if start == StartExisting || isNewShard || t.mapping.PublishedColumn() >= 0 {
				return nil
			}
			return problem.New("%s has rows, and no published_at column to tell which of them were sent before", t).
				WithFix("give the source `start: existing` to publish them all, or `start: now` to publish only new rows")
		}))
	}
	return scan, errors.Join(errs...)
}

// align returns the checkpoint that follows the configured tables. The
// backfills for scan come first in it, and the snapshot, if any, is theirs.
func (p *plan) align(ctx context.Context, c checkpoint.Checkpoint, scan []*source.Table) (checkpoint.Checkpoint, source.Snapshot, error) {
	position, snapshot, err := p.db.Align(ctx, c.Position, scan)
	if err != nil {
		return c, nil, err
	}
	next := p.movedTo(c, position)
	var planned []checkpoint.Backfill
	for _, t := range scan {
		backfill, err := p.find(t.String()).planBackfill(ctx, snapshot)
		if err != nil {
			snapshot.Close()
			return c, nil, err
		}
		if backfill != nil {
			planned = append(planned, *backfill)
		}
	}
	next.Backfills = append(planned, next.Backfills...)
	return next, snapshot, nil
}

// movedTo returns the checkpoint that follows the configured tables from a
// position, and still finishes those of c's backfills that are about them.
func (p *plan) movedTo(c checkpoint.Checkpoint, position source.Position) checkpoint.Checkpoint {
	next := checkpoint.Checkpoint{Position: position, Patterns: p.patterns(), Cleanups: c.Cleanups, Pass: c.Pass}
	for _, t := range p.tables {
		next.Tables = append(next.Tables, t.String())
	}
	for _, unfinished := range c.Backfills {
		if p.find(unfinished.Table) != nil {
			next.Backfills = append(next.Backfills, unfinished)
		}
	}
	return next
}
