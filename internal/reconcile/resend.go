package reconcile

import (
	"context"
	"slices"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

// A resender sends the records that are on a list.
type resender struct {
	*comparison
	session sink.Session
	missing *wantList
	batch   sink.Batch
	mended  int64 // the differences that the batch accounts for
}

// resend takes the events from the topics if those have them all unaltered, as only they know the order of the commits.
// Otherwise it begins with the rows, in the order of a first start.
func (c *comparison) resend(ctx context.Context, session sink.Session, missing *wantList) error {
	r := &resender{comparison: c, session: session, missing: missing}
	passes := []func(context.Context) error{r.fromRows}
	if c.topics != nil {
		if passes = append(passes, r.fromTopics); c.summary.Differences[Unpublished]+c.summary.Differences[Altered] == 0 && !c.topics.lookedBack {
			slices.Reverse(passes)
		}
	}
	for i := 0; i < len(passes) && missing.left > 0; i++ {
		if err := passes[i](ctx); err != nil {
			return err
		}
	}
	return r.commit(ctx)
}

func (r *resender) fromRows(ctx context.Context) error {
	window := r.window
	window.Ordered = true
	return r.mapper.Scan(ctx, window, func(row relay.Scanned) (err error) {
		for i := 0; i < len(row.Records) && err == nil; i++ {
			err = r.offer(ctx, row.Records[i])
		}
		return err
	})
}

func (r *resender) fromTopics(ctx context.Context) error {
	q := history.Query{Topics: r.ownTopics, After: history.Position{Offsets: history.Marks{}}, Repeats: true, Gap: history.IgnoreGaps}
	for stream, span := range r.topics.read {
		q.After.Offsets[stream] = span.From
	}
	return history.History{Kafka: r.History.Kafka}.Find(ctx, q, func(e *history.Event) error { return r.offer(ctx, e.Record) })
}

func (r *resender) offer(ctx context.Context, record sink.Record) error {
	parts, _ := partsOf(&record)
	differences, _ := r.missing.take(parts.ID, record.Topic)
	if differences == 0 {
		return nil
	}
	if record.Header(transform.Redelivered.Key) == nil {
		record.Headers = append(slices.Clip(record.Headers), transform.Redelivered)
	}
	if limit, err := r.session.Prepare(ctx, record.Topic); err != nil || record.Size() > limit {
		return err // one that is too large stays a difference
	}
	r.batch.Add(&record)
	if r.mended += differences; r.batch.Size() < 2<<20 {
		return nil
	}
	return r.commit(ctx)
}

func (r *resender) commit(ctx context.Context) error {
	if len(r.batch.Records) == 0 {
		return nil
	}
	if err := r.session.Commit(ctx, &r.batch); err != nil {
		return err
	}
	r.summary.Resent, r.mended = r.summary.Resent+r.mended, 0
	r.batch.Reset()
	return nil
}
