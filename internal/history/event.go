// Package history finds published events, in the archive and in Kafka, as one sequence.
package history

import (
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/transform"
)

// A Tier is where an event was found.
type Tier string

// The tiers, from the newest.
const (
	Hot  Tier = "hot"
	Warm Tier = "warm"
	Cold Tier = "cold"
)

// An Event is a record, and what it is searched by. It is borrowed from whatever has found it.
type Event struct {
	kafka.Message
	ID, Type []byte
	// Time is the event's own, or for a record that has none, when it was sent.
	Time time.Time
	Tier Tier
	// Archive identifies the source's archive that it was found in, if any, and Sequence is its place there.
	Archive  string
	Sequence int64
}

func (e *Event) set(m *kafka.Message) {
	parts := transform.PartsOf(&m.Record)
	*e = Event{Message: *m, ID: parts.ID, Type: parts.Type, Tier: Hot}
	if e.Time.UnmarshalText(parts.Timestamp) != nil || e.Time.UTC().Year() < 1 || e.Time.UTC().Year() > 9999 {
		e.Time = m.Sent
	}
	e.Time = e.Time.Truncate(time.Microsecond) // as the archive keeps it
}

// Happened is by what events of different partitions are put in order. One that is dated ahead must not hold its partition back.
func (e *Event) Happened() time.Time {
	if e.Sent.Add(time.Millisecond).Before(e.Time) {
		return e.Sent
	}
	return e.Time
}

// A Query selects events. What is left empty selects all.
type Query struct {
	ID    string    `json:"id,omitempty"`
	Types []string  `json:"types,omitempty"`
	Key   *string   `json:"key,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"` // the first time that is left out

	// Topics chooses the topics, given the source that archived one, or "" for one in Kafka.
	Topics func(source, topic string) bool `json:"-"`
	// After leaves out what has been seen. Before, unless it is nil, leaves out the records from its offsets on.
	After  Position `json:"after,omitzero"`
	Before Marks    `json:"before"`
	// Gap, if set, is told of events that were never archived, and that may have matched.
	Gap func(*problem.Problem) `json:"-"`
	// Repeats keeps the records whose event has just been found.
	Repeats bool `json:"-"`
	// Brief allows events to come without their values and headers.
	Brief bool `json:"-"`
}

// Matches judges all but the topic.
func (q *Query) Matches(e *Event) bool {
	return (q.ID == "" || q.ID == string(e.ID)) && (q.Key == nil || *q.Key == string(e.Key)) &&
		(len(q.Types) == 0 || slices.Contains(q.Types, string(e.Type))) && q.Overlaps(e.Time, e.Time) &&
		(len(q.After.Offsets) == 0 || e.Offset >= q.After.Offsets[e.Stream()]) && (q.Before == nil || e.Offset < q.Before[e.Stream()])
}

// Overlaps reports whether the query takes any time from first through last.
func (q *Query) Overlaps(first, last time.Time) bool {
	return !last.Before(q.Since) && (q.Until.IsZero() || first.Before(q.Until))
}
