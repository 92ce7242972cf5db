package archive

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink/kafka"
)

// A Gap is offsets that Kafka had deleted before they were archived.
type Gap struct {
	kafka.Stream
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Before is a time by which they had all been sent.
	Before time.Time `json:"before"`
}

func (g Gap) problem() *problem.Problem {
	return problem.New("Kafka deleted the offsets %d to %d of partition %d of %s before they were archived", g.From, g.To-1, g.Partition, g.Topic).
		WithFix("let the archive begin, and the store's outages end, within the topic's retention; the event table may still have those events")
}

// noteGaps goes past what Kafka has deleted too soon, and leaves a record of it. It also enters the streams that are new.
func (t *attempt) noteGaps(ctx context.Context, spans []kafka.Span) error {
	c := t.manifest.next()
	c.Offsets = maps.Clone(c.Offsets)
	for _, span := range spans {
		if offset := max(c.Offsets[span.Stream], t.elsewhere[span.Stream]); offset < span.From {
			before, err := history.Horizon(ctx, t.reader, span)
			if err != nil {
				return err
			}
			c.Gaps = append(c.Gaps, Gap{span.Stream, offset, span.From, before.UTC()})
			t.complain("events are missing from the archive", c.Gaps[len(c.Gaps)-1].problem())
		}
		c.Offsets[span.Stream] = span.From
	}
	if maps.Equal(c.Offsets, t.manifest.Offsets) {
		return nil
	}
	return t.commit(ctx, c)
}

// tellOfGaps tells a query what m lacks that may concern it, the latest gap first.
func (m *manifest) tellOfGaps(q *history.Query) {
	for _, gap := range slices.Backward(m.Gaps) {
		if q.Topics(m.Source, gap.Topic) && q.After.Offsets[gap.Stream] < gap.To {
			q.Lacks(gap.Before, gap.problem())
		}
	}
	if !m.Expired.IsZero() && len(m.topicsOf(q)) > 0 {
		q.Lacks(m.Expired, problem.New("the oldest events of %s have expired from the archive", m.Source).
			WithFix("raise archive.expire_after to keep later ones; the event table may still have those events"))
	}
}
