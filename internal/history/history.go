package history

import (
	"context"
	"errors"
	"math"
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

// skew is how far an event may be dated ahead of its sending, and still be found in a topic by that time.
const skew = time.Hour

// Find passes each the events that match, in the order of publishing for each key of a topic, and otherwise about oldest first.
func (h History) Find(ctx context.Context, q Query, each func(*Event) error) error {
	if h.Kafka == nil {
		return problem.New("searching needs Kafka, and the sink is another").WithFix("trace an event by its id, which needs only the databases")
	}
	if !q.Repeats {
		each = withoutRepeats(each)
	}
	var gaps []error
	if q.Gap == nil {
		q.Gap = func(p *problem.Problem) { gaps = append(gaps, p) }
	}
	q.Gap = onceEach(q.Gap)
	if err := (&search{History: h, query: q, each: each}).run(ctx); err != nil {
		return err
	}
	return errors.Join(gaps...)
}

// onceEach is needed because a search may read the archive's manifests more than once.
func onceEach(tell func(*problem.Problem)) func(*problem.Problem) {
	told := map[string]bool{}
	return func(p *problem.Problem) {
		if !told[p.Cause] {
			told[p.Cause] = true
			tell(p)
		}
	}
}

// A search is one run of Find.
type search struct {
	History
	query Query
	each  func(*Event) error

	archived Marks // where the archive ends
}

func (s *search) run(ctx context.Context) error {
	if err := s.readArchive(ctx); err != nil {
		return err
	}
	reader, err := s.Kafka.NewReader(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	spans, err := reader.Spans(ctx, func(topic string) bool { return s.query.Topics("", topic) })
	if err != nil {
		return err
	}
	// Kafka may have forgotten what came next, as during a slow replay. By now the archive should have it.
	if slices.ContainsFunc(spans, func(span kafka.Span) bool { return s.archived[span.Stream] > 0 && s.misses(span) }) {
		if err := s.readArchive(ctx); err != nil {
			return err
		}
	}
	if err := s.tellOfDeleted(ctx, reader, spans); err != nil {
		return err
	}
	return s.readKafka(ctx, reader, spans)
}

// readArchive goes on where it has last ended.
func (s *search) readArchive(ctx context.Context) (err error) {
	if s.Archive == nil {
		return nil
	}
	rest := s.query
	if s.archived != nil {
		rest.After = Position{Offsets: Furthest(s.archived, s.query.After.Offsets)}
	}
	s.archived, err = s.Archive.Find(ctx, &rest, s.each)
	return err
}

// next returns the first offset that is wanted of Kafka.
func (s *search) next(stream kafka.Stream) int64 {
	return max(s.archived[stream], s.query.After.Offsets[stream])
}

func (s *search) misses(span kafka.Span) bool { return s.next(span.Stream) < span.From }

// tellOfDeleted names only the topic that has lost the most recent records, as most topics without an archive have lost some.
func (s *search) tellOfDeleted(ctx context.Context, reader *kafka.Reader, spans []kafka.Span) (err error) {
	var latest time.Time
	var topic string
	retentions := map[string]kafka.Retention{}
	for _, span := range spans {
		if !s.misses(span) {
			continue
		}
		retention, known := retentions[span.Topic]
		if !known {
			if retention, err = reader.Retention(ctx, span.Topic); err != nil {
				return err
			}
			retentions[span.Topic] = retention
		}
		horizon, known := retention.Horizon()
		if !known {
			if horizon, err = Horizon(ctx, reader, span); err != nil {
				return err
			}
		}
		if horizon.After(latest) {
			latest, topic = horizon, span.Topic
		}
	}
	if topic != "" {
		s.query.Lacks(latest, problem.New("Kafka has deleted records of %s that no archive has", topic).
			WithFix("set archive.url to keep later ones; the event table may still have those events"))
	}
	return nil
}

func (s *search) readKafka(ctx context.Context, reader *kafka.Reader, spans []kafka.Span) (err error) {
	q := &s.query
	for i, span := range spans {
		span.From = max(span.From, s.next(span.Stream))
		if q.Before != nil {
			span.To = min(span.To, q.Before[span.Stream])
		}
		if !q.Since.IsZero() && s.archived[span.Stream] == 0 {
			if span, err = reader.Since(ctx, span, q.Since.Add(-skew)); err != nil {
				return err
			}
		}
		spans[i] = span
	}
	return Read(ctx, reader, spans, func(e *Event) error {
		if !q.Matches(e) {
			return nil
		}
		return s.each(e)
	})
}

// Horizon returns a time before which all the records were sent that Kafka has deleted from the start of a partition.
func Horizon(ctx context.Context, reader *kafka.Reader, held kafka.Span) (time.Time, error) {
	if held.From == 0 {
		return time.Time{}, nil
	}
	oldest, err := Oldest(ctx, reader, held)
	if oldest == nil {
		return time.Now(), err
	}
	return oldest.Sent.Add(time.Millisecond), nil
}

// Oldest returns the first record of a span, or nil, and fetches as little more as it can.
func Oldest(ctx context.Context, reader *kafka.Reader, span kafka.Span) (*kafka.Message, error) {
	return reader.Open(span, math.MaxInt32).Next(ctx)
}
