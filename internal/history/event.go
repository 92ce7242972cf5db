// Package history finds published events, in the archive and in Kafka, as one sequence.
package history

import (
	"cmp"
	"encoding/json"
	"slices"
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
	// After leaves out the records before its offsets, and Before, unless it is nil, all others.
	After  Marks `json:"after,omitempty"`
	Before Marks `json:"before"`
	// Repeats keeps the records whose event has just been found.
	Repeats bool `json:"-"`
	// Brief allows events to come without their values and headers.
	Brief bool `json:"-"`
}

// Matches judges all but the topic.
func (q *Query) Matches(e *Event) bool {
	return (q.ID == "" || q.ID == string(e.ID)) && (q.Key == nil || *q.Key == string(e.Key)) &&
		(len(q.Types) == 0 || slices.Contains(q.Types, string(e.Type))) && q.Overlaps(e.Time, e.Time) &&
		(len(q.After) == 0 || e.Offset >= q.After[e.Stream()]) && (q.Before == nil || e.Offset < q.Before[e.Stream()])
}

// Overlaps reports whether the query takes any time from first through last.
func (q *Query) Overlaps(first, last time.Time) bool {
	return !last.Before(q.Since) && (q.Until.IsZero() || first.Before(q.Until))
}

// Marks is a place in the history: for each stream, the offset of the first record that is still to come.
type Marks map[kafka.Stream]int64

// Pass moves m past an event.
func (m Marks) Pass(e *Event) { m[e.Stream()] = e.Offset + 1 }

// A mark's JSON is part of the formats of manifests, replays and snapshots.
type mark struct {
	kafka.Stream
	Offset int64 `json:"offset"`
}

// MarshalJSON gives the same bytes for the same marks.
func (m Marks) MarshalJSON() ([]byte, error) {
	if m == nil {
		return []byte("null"), nil
	}
	list := []mark{}
	for stream, offset := range m {
		list = append(list, mark{stream, offset})
	}
	slices.SortFunc(list, func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.TopicID, b.TopicID), cmp.Compare(a.Partition, b.Partition))
	})
	return json.Marshal(list)
}

// UnmarshalJSON undoes MarshalJSON.
func (m *Marks) UnmarshalJSON(text []byte) error {
	var list []mark
	if err := json.Unmarshal(text, &list); err != nil || list == nil {
		return err
	}
	*m = Marks{}
	for _, entry := range list {
		(*m)[entry.Stream] = entry.Offset
	}
	return nil
}
