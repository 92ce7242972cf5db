package history

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink/kafka"
)

// An Archive has the older events.
type Archive interface {
	// Find passes each the events that match, in order within each stream, and returns where the archive ends.
	Find(ctx context.Context, q *Query, each func(*Event) error) (Marks, error)
}

// A History is all that has been published.
type History struct {
	Kafka   *kafka.Store
	Archive Archive // may be nil
}

// Skew is how far an event may be dated ahead of its sending, and still be found in a topic by that time.
const Skew = time.Hour

// Find passes each the events that match, in the order of publishing for each key of a topic, and otherwise about oldest first.
func (h History) Find(ctx context.Context, q Query, each func(*Event) error) (err error) {
	if h.Kafka == nil {
		return problem.New("searching needs Kafka, and the sink is another").WithFix("trace an event by its id, which needs only the databases")
	}
	if !q.Repeats {
		each = withoutRepeats(each)
	}
	var archived Marks
	if h.Archive != nil {
		if archived, err = h.Archive.Find(ctx, &q, each); err != nil {
			return err
		}
	}
	reader, err := h.Kafka.NewReader(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	spans, err := reader.Spans(ctx, func(topic string) bool { return q.Topics("", topic) })
	if err == nil && slices.ContainsFunc(spans, func(s kafka.Span) bool { return 0 < archived[s.Stream] && archived[s.Stream] < s.From }) {
		// Kafka has forgotten what came next, as it may during a slow replay. By now the archive has it.
		rest := q
		rest.After, rest.Gap = Position{Offsets: maps.Clone(archived)}, nil
		for stream, offset := range q.After.Offsets {
			rest.After.Offsets[stream] = max(offset, archived[stream])
		}
		archived, err = h.Archive.Find(ctx, &rest, each)
	}
	for i := 0; i < len(spans) && err == nil; i++ {
		span := &spans[i]
		if span.From = max(span.From, archived[span.Stream], q.After.Offsets[span.Stream]); q.Before != nil {
			span.To = min(span.To, q.Before[span.Stream])
		}
		if !q.Since.IsZero() && archived[span.Stream] == 0 {
			*span, err = reader.Since(ctx, *span, q.Since.Add(-Skew))
		}
	}
	if err != nil {
		return err
	}
	return Read(ctx, reader, spans, func(e *Event) error {
		if !q.Matches(e) {
			return nil
		}
		return each(e)
	})
}

// repeatWindow is how many events lie at least between two with the same id before both are passed on.
const repeatWindow = 400_000

func withoutRepeats(each func(*Event) error) func(*Event) error {
	seed, recent, older := maphash.MakeSeed(), map[uint64]struct{}{}, map[uint64]struct{}{}
	return func(e *Event) error {
		if len(e.ID) == 0 {
			return each(e)
		}
		if len(recent) == repeatWindow {
			clear(older)
			recent, older = older, recent
		}
		// An id may be unique only within its table.
		id, known := maphash.Comparable(seed, [...]uint64{maphash.String(seed, e.Topic), maphash.Bytes(seed, e.Key), maphash.Bytes(seed, e.Type), maphash.Bytes(seed, e.ID)}), len(recent)
		recent[id] = struct{}{}
		if _, seen := older[id]; seen || len(recent) == known {
			return nil
		}
		return each(e)
	}
}
