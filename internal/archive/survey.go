package archive

import (
	"context"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink/kafka"
)

// survey returns what the topics have after some offsets, and notes how urgent that is.
func (t *attempt) survey(ctx context.Context, archived history.Marks) ([]kafka.Span, error) {
	t.surveyed = archived
	spans, err := t.reader.Spans(ctx, t.Topics)
	waiting, retentions := &backlog{}, map[string]kafka.Retention{}
	for i := 0; i < len(spans) && err == nil; i++ {
		span := &spans[i]
		span.From = max(span.From, archived[span.Stream])
		var oldest *kafka.Message
		if oldest, err = history.Oldest(ctx, t.reader, *span); oldest == nil {
			continue
		}
		if _, known := retentions[span.Topic]; !known {
			retentions[span.Topic], err = t.reader.Retention(ctx, span.Topic)
		}
		waiting.add(oldest.Sent, retentions[span.Topic].Time)
	}
	if err != nil {
		return nil, err
	}
	if t.gauges.set(t.Source, waiting); waiting.urgent() {
		t.urgency.Do(func() {
			t.complain("the archive is far behind", problem.New("Kafka may delete events that are not archived yet at %s", waiting.expires.UTC().Format(time.RFC3339)).
				WithFix("raise the topics' retention.ms, and bring the store back"))
		})
	}
	return spans, nil
}
