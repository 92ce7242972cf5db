package history

import (
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
)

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
	// Gap is told of events that are gone, and may have matched. Without it they fail History.Find, once that has passed on the others.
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

// IgnoreGaps is the Gap of a query that wants whatever is left.
func IgnoreGaps(*problem.Problem) {}

// Lacks tells Gap why events that were sent before a time are gone, unless the query begins later.
func (q *Query) Lacks(before time.Time, why *problem.Problem) {
	if q.Gap != nil && q.Since.Before(before) {
		since := before.Add(time.Second - 1).UTC().Format(time.RFC3339)
		q.Gap(problem.New("%s", why.Cause).WithFix("%s. To do without them, ask only for events since %s", why.Fix, since))
	}
}
