// Package eventsource folds one aggregate's events into its state, now or as of any time.
//
// The events come from a [Source]: the event table, cdc's history, or any iterator. With
// [Snapshots], a load begins at the latest one that suits it, and leaves new ones behind.
package eventsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdc/cdc/sdk/event"
)

// A Fold applies an event to a state, which is S's zero value at first. It must depend on nothing else.
type Fold[S any] func(state *S, e event.Event) error

// Options has nothing that is required.
type Options struct {
	// Snapshots, if set, keeps states as JSON. Then Name is required: it tells this kind of state from the others there.
	Snapshots *Snapshots
	Name      string
	// Every is how many events lie between two snapshots. It is 1000 by default.
	Every int
	// Version says which folds may share snapshots. By default only those of the very same program do, so
	// that no change can be forgotten. Set it to keep snapshots across releases, and change it with the fold.
	Version string
}

// A Loader gives the states of one kind of aggregate. It is safe for concurrent use.
type Loader[S any] struct {
	source Source
	fold   Fold[S]
	opts   Options
	// fingerprint is of all that a snapshot depends on.
	fingerprint string
}

// New returns a loader. With snapshots, it refuses a state that JSON would not give back whole.
func New[S any](source Source, fold Fold[S], opts Options) (_ *Loader[S], err error) {
	l := &Loader[S]{source: source, fold: fold, opts: opts}
	switch l.opts.Every = cmp.Or(opts.Every, 1000); {
	case opts.Snapshots == nil:
		return l, nil
	case opts.Name == "" || len(opts.Name) > maxName || opts.Every < 0:
		return nil, fmt.Errorf("eventsource: snapshots need a Name of at most %d bytes, and Every cannot be negative", maxName)
	}
	if l.fingerprint, err = fingerprintOf(source, fold, l.opts); err != nil {
		return nil, err
	}
	return l, nil
}

// A Result is a state, and what has led to it.
type Result[S any] struct {
	State S
	// Events is how many have been applied, which is 0 for an aggregate that does not exist.
	Events int
	// Time is that of the newest of them.
	Time time.Time
}

// Load returns an aggregate's state after all its events. One that comes twice is applied once.
func (l *Loader[S]) Load(ctx context.Context, key string) (Result[S], error) {
	return l.LoadAt(ctx, key, time.Time{})
}

// LoadAt returns the state after those events that happened at or before a time. It uses snapshots, and makes none.
func (l *Loader[S]) LoadAt(ctx context.Context, key string, at time.Time) (Result[S], error) {
	f := &folding[S]{Loader: l, key: key, at: at}
	err := f.run(ctx)
	if errors.Is(err, errStale) {
		if err = l.opts.Snapshots.discard(ctx, f.chain(), true); err == nil {
			f = &folding[S]{Loader: l, key: key, at: at, afresh: true}
			err = f.run(ctx)
		}
	}
	if err != nil {
		return Result[S]{}, fmt.Errorf("eventsource: loading %q: %w", key, err)
	}
	return f.Result, nil
}
