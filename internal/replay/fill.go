package replay

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

// A load is a batch, and how many events have been sent once it is.
type load struct {
	sink.Batch
	sent int64
}

// A filler makes the next batch while the last is being committed.
type filler struct {
	Replay
	plan  *Plan
	limit int // of a record's size
	load  *load
	full  chan<- *load
	spent <-chan *load
}

func (f *filler) run(ctx context.Context) error {
	const maxBytes, slice = 4 << 20, 100 * time.Millisecond
	most, pace := int(maxBytes), rate.NewLimiter(rate.Inf, 0)
	if f.PerSecond > 0 {
		most = max(1, int(f.PerSecond*slice.Seconds()))
		pace = rate.NewLimiter(rate.Limit(f.PerSecond), most)
	}
	// What was sent is read again, or a later repeat of it would be taken for a new event.
	q, sent := f.plan.Query, f.plan.Query.After.Clone().Offsets
	q.Topics, q.After, q.Gap = f.Topics, history.Position{}, history.IgnoreGaps // Count has told of them
	err := f.History.Find(ctx, q, func(e *history.Event) error {
		if e.Offset < sent[e.Stream()] {
			return nil
		}
		if err := f.add(e); err != nil || f.load.Size() < maxBytes && len(f.load.Records) < most {
			return err
		}
		return f.hand(ctx, pace)
	})
	if err != nil {
		return err
	}
	f.plan.Finished = true
	return f.hand(ctx, pace)
}

func (f *filler) add(e *history.Event) error {
	record := e.Record
	if record.Topic = f.To; f.Own && record.Header(transform.Redelivered.Key) == nil {
		record.Headers = append(slices.Clip(record.Headers), transform.Redelivered)
	}
	if record.Size() > f.limit {
		return problem.New("the event %q takes %d bytes, and %s accepts %d", e.ID, record.Size(), f.To, f.limit).WithFix("raise the topic's max.message.bytes")
	}
	f.load.Add(&record)
	f.plan.Query.After.Pass(e)
	f.plan.Sent++
	return nil
}

func (f *filler) hand(ctx context.Context, pace *rate.Limiter) error {
	if err := pace.WaitN(ctx, len(f.load.Records)); err != nil {
		return err
	}
	f.load.sent = f.plan.Sent
	f.load.Checkpoint, _ = json.Marshal(f.plan) // nothing in it can fail
	select {
	case f.full <- f.load:
		f.load = <-f.spent
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
