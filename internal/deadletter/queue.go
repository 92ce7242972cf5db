// Package deadletter reads a source's dead letters, and settles them by sending them again or discarding them.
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

// A Queue is one source's dead letters.
type Queue struct {
	Source string
	Store  sink.DeadLetters
}

// A Letter is a dead letter that has not been settled.
type Letter struct {
	// ID is the event's id, or for a row without one, a digest.
	ID string `json:"id"`
	*transform.DeadLetter
	// Place tells it from the others of its source, which an id does not.
	Place int64 `json:"place"`
	end   int64 // the place after its last record
}

// Each passes on the letters, oldest first. It holds one in memory at a time.
func (q Queue) Each(ctx context.Context, each func(Letter) error) error {
	settled := map[int64]bool{}
	err := q.Store.ReadDead(ctx, q.Source, func(_ int64, r *sink.Record) error {
		if place, ok := settles(r); ok {
			settled[place] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	var chunks []sink.Record
	var start int64
	return q.Store.ReadDead(ctx, q.Source, func(place int64, r *sink.Record) error {
		if _, ok := settles(r); ok {
			return nil
		}
		first, last := transform.Chunk(*r)
		if first { // without transactions a letter may break off, and then comes again
			chunks, start = nil, place
		} else if chunks == nil {
			return nil
		}
		if chunks = append(chunks, *r); !last || settled[start] {
			return nil
		}
		return each(Letter{string(r.Key), q.parse(chunks), start, place + 1})
	})
}

func settles(r *sink.Record) (place int64, ok bool) {
	place, err := strconv.ParseInt(string(r.Header(settlesHeader)), 10, 64)
	return place, err == nil && r.Value == nil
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
