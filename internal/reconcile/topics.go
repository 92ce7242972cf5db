package reconcile

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/transform"
)

// topics is Kafka's side of a comparison.
type topics struct {
	*comparison
	reader *kafka.Reader

	held   []kafka.Span  // at the start
	oldest history.Marks // then
	read   map[kafka.Stream]kafka.Span
	// horizons has, for each partition of a topic, a time after which it has forgotten nothing.
	horizons   map[string][]time.Time
	maxSizes   map[string]int
	lookedBack bool // whether any record has come from before what was read, or from the archive
	// A receiver may have had an event since it happened, or if that is dated ahead, since it was sent.
	firstSent     time.Time
	firstHappened []byte // in UTC, so that it sorts as text
}

func (t *topics) survey(ctx context.Context) (err error) {
	if t.held, err = t.reader.Spans(ctx, t.PublishesTo); err != nil {
		return err
	}
	t.read, t.horizons, t.oldest = map[kafka.Stream]kafka.Span{}, map[string][]time.Time{}, history.Marks{}
	t.maxSizes = map[string]int{}
	var retention kafka.Retention
	for _, span := range t.held {
		if t.oldest[span.Stream] = span.From; span.Partition == 0 {
			if retention, err = t.reader.Retention(ctx, span.Topic); err != nil {
				return err
			}
			if t.maxSizes[span.Topic], err = t.reader.MaxSize(ctx, span.Topic); err != nil {
				return err
			}
		}
		horizon, err := t.horizon(ctx, span, retention)
		if t.horizons[span.Topic] = append(t.horizons[span.Topic], horizon); err == nil && t.mapper.Timed() {
			span, err = t.reader.Since(ctx, span, t.window.Since.Add(-time.Minute))
		}
		if t.read[span.Stream] = span; err != nil {
			return err
		}
	}
	return nil
}

func (t *topics) horizon(ctx context.Context, span kafka.Span, retention kafka.Retention) (time.Time, error) {
	if retention.Compacted {
		return time.Now(), nil
	}
	horizon, err := history.Horizon(ctx, t.reader, span)
	if byAge, known := retention.Horizon(); known && byAge.Before(horizon) {
		horizon = byAge
	}
	return horizon, err
}

// mayHaveForgotten reports whether a record may have been deleted, given its row's time if that has one.
func (t *topics) mayHaveForgotten(r *sink.Record, at time.Time) bool {
	horizons := t.horizons[r.Topic]
	return slices.ContainsFunc(horizons, at.Before) && at.Before(horizons[kafka.PartitionOf(r.Key, len(horizons))])
}

// refuses reports whether a record is too large for its topic.
func (t *topics) refuses(r sink.Record) bool {
	limit := t.maxSizes[r.Topic]
	return limit > 0 && r.Size() > limit
}

// add enters a record in the ledger; with a list, only one that is on it.
func (t *topics) add(m *kafka.Message, missing *wantList, archived bool) error {
	parts, identified := partsOf(&m.Record)
	if missing != nil {
		if _, listed := missing.take(parts.ID, m.Topic); !listed {
			return nil
		}
	}
	if t.summary.Records++; m.Sent.Before(t.firstSent) {
		t.firstSent = m.Sent
	}
	if parts.Timestamp != nil && (t.firstHappened == nil || bytes.Compare(parts.Timestamp, t.firstHappened) < 0) {
		t.firstHappened = append(t.firstHappened[:0], parts.Timestamp...)
	}
	e := entry{id: parts.ID, where: inTopic, digest: digestOf(parts.Payload), flags: flagIf(m.Header(transform.Redelivered.Key) != nil, redelivered)}
	if identified {
		e.flags |= flagIf(!m.Sent.Before(t.window.Since) && e.flags == 0, inWindow)
		e.wanted, e.ahead = t.audience(m, parts)
	}
	if archived { // no receiver will come to it any more
		e.ahead = 0
	}
	t.lookedBack = t.lookedBack || archived || m.Offset < t.read[m.Stream()].From
	return t.ledger.add(e, m.Topic)
}

// earliest returns a time before which no receiver had any record of the ledger.
func (t *topics) earliest() (happened time.Time) {
	if happened.UnmarshalText(t.firstHappened) != nil || happened.Before(t.firstSent) {
		return happened // which is zero if nothing tells
	}
	return t.firstSent
}

func (t *topics) readSpan(ctx context.Context, span kafka.Span, missing *wantList) error {
	return t.reader.Read(ctx, span, func(m *kafka.Message) error { return t.add(m, missing, false) })
}

func (t *topics) readWindow(ctx context.Context) error {
	for _, span := range t.held {
		if err := t.readSpan(ctx, t.read[span.Stream], nil); err != nil {
			return err
		}
	}
	return nil
}

// readNewer looks at what has been published since the topics were last read.
func (t *topics) readNewer(ctx context.Context, missing *wantList) error {
	spans, err := t.reader.Spans(ctx, t.PublishesTo)
	for i := 0; i < len(spans) && err == nil; i++ {
		span, read := spans[i], t.read[spans[i].Stream]
		span.From, read.Stream, read.To = max(span.From, read.To), span.Stream, span.To
		t.read[span.Stream], err = read, t.readSpan(ctx, span, missing)
	}
	return err
}

// readOlder looks before the window, where an event is that was dated ahead.
func (t *topics) readOlder(ctx context.Context, missing *wantList) error {
	spans, err := t.reader.Spans(ctx, t.PublishesTo)
	for i := 0; i < len(spans) && err == nil; i++ {
		spans[i].To = t.read[spans[i].Stream].From
		err = t.readSpan(ctx, spans[i], missing)
	}
	return err
}

// hasRead reports whether an archived event is one that the topics still had.
func (t *topics) hasRead(e *history.Event) bool {
	oldest, held := t.oldest[e.Stream()]
	return held && e.Offset >= oldest
}
