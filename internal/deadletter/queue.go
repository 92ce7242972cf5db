// Package deadletter reads the dead letters of a source or a consumer group, and settles them by sending them again or discarding them.
//
// They are kept in a log, from the middle of which nothing can be taken. So a letter is
// settled by a later record that has its key, no value, and its place in a header.
package deadletter

import (
	"context"
	"strconv"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

// settlesHeader is part of the dead letters' format.
const settlesHeader = "settles"

// A Queue is the dead letters of one source, or else of one consumer group.
type Queue struct {
	Source, Group string
	Store         sink.DeadLetters
}

// A Letter is a dead letter that has not been settled.
type Letter struct {
	// ID is the event's id, or for a row without one, a digest.
	ID    string `json:"id"`
	Group string `json:"group,omitempty"`
	*transform.DeadLetter
	// Place tells it from the others of its source, which an id does not.
	Place  int64        `json:"place"`
	end    int64        // the place after its last record
	record *sink.Record // for a group's letter, what a retry sends
}

// Each passes on the letters, oldest first. It holds one in memory at a time.
func (q Queue) Each(ctx context.Context, each func(Letter) error) error {
	return q.walk(ctx, ignore, all, each)
}

// Some is Each for the letters whose ids are wanted. It is quicker, as it does not parse the others.
func (q Queue) Some(ctx context.Context, wanted func(id string) bool, each func(Letter) error) error {
	return q.walk(ctx, ignore, wanted, each)
}

// Review is Each, and first passes on the ids of the settled letters that the log still knows of.
func (q Queue) Review(ctx context.Context, wasSettled func(id string) error, each func(Letter) error) error {
	return q.walk(ctx, wasSettled, all, each)
}

func ignore(string) error { return nil }
func all(string) bool     { return true }

func (q Queue) walk(ctx context.Context, wasSettled func(id string) error, wanted func(id string) bool, each func(Letter) error) error {
	type letterAt struct {
		place int64 // which alone is not enough in a log that was copied
		id    string
	}
	settled := map[letterAt]bool{}
	err := q.Store.ReadDead(ctx, q.log(), func(_ int64, r *sink.Record) error {
		if place, ok := settles(r); ok {
			settled[letterAt{place, string(r.Key)}] = true
			return wasSettled(string(r.Key))
		}
		return nil
	})
	if err != nil {
		return err
	}
	var chunks []sink.Record
	var start int64
	return q.Store.ReadDead(ctx, q.log(), func(place int64, r *sink.Record) error {
		if _, ok := settles(r); ok {
			return nil
		} else if q.Group != "" {
			if l := q.groupLetter(place, r); !settled[letterAt{place, l.ID}] && wanted(l.ID) {
				return each(l)
			}
			return nil
		}
		first, last := transform.Chunk(*r)
		if first { // without transactions a letter may break off, and then comes again
			chunks, start = nil, place
		} else if chunks == nil {
			return nil
		}
		if chunks = append(chunks, *r); !last || settled[letterAt{start, string(r.Key)}] || !wanted(string(r.Key)) {
			return nil
		}
		return each(Letter{ID: string(r.Key), DeadLetter: q.parse(chunks), Place: start, end: place + 1})
	})
}

func settles(r *sink.Record) (place int64, ok bool) {
	place, err := strconv.ParseInt(string(r.Header(settlesHeader)), 10, 64)
	return place, err == nil && r.Value == nil && len(r.Headers) == 1
}

// parse makes what it cannot read a letter without a row, so that it is seen and can be discarded.
func (q Queue) parse(chunks []sink.Record) *transform.DeadLetter {
	letter, _, err := transform.ParseDeadLetter(chunks)
	if err != nil {
		letter = &transform.DeadLetter{Source: q.Source, Reason: *problem.List(err)[0]}
	}
	return letter
}

func (l Letter) settlement() *sink.Record {
	return &sink.Record{Key: []byte(l.ID), Headers: []sink.Header{{Key: settlesHeader, Value: strconv.AppendInt(nil, l.Place, 10)}}}
}
