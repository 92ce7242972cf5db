package eventsource

import (
	"context"
	"iter"
	"time"

	"github.com/cdc/cdc/sdk/event"
)

// A Source gives an aggregate's events in order. It may give more than it is asked for, even all of them.
type Source interface {
	Events(context.Context, Request) iter.Seq2[Entry, error]
}

// A Request asks for the events of one key.
type Request struct {
	Key string
	// After is "", or the Position of the last entry that is known.
	After string
	// Until, unless it is zero, is the time of the newest that is wanted.
	Until time.Time
}

// An Entry is an event, and the place from which its source can go on.
type Entry struct {
	event.Event
	Position string
}

// Func makes a Source of any iterator. It is read from its start each time, so snapshots spare only the folding.
type Func func(ctx context.Context, key string) iter.Seq2[event.Event, error]

// Events implements [Source].
func (f Func) Events(ctx context.Context, r Request) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for e, err := range f(ctx, r.Key) {
			if !yield(Entry{Event: e}, err) {
				return
			}
		}
	}
}

// failable makes an iterator of a function whose error is to come last.
func failable(read func(yield func(Entry) bool) error) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := read(func(e Entry) bool { return yield(e, nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}
