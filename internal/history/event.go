// Package history finds published events, in the archive and in Kafka, as one sequence.
package history

import (
	"time"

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
