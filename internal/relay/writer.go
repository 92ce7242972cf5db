package relay

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

// write commits load after load until the buffer is closed and empty.
func (a *attempt) write(ctx context.Context) error {
	deadLetterLog := rate.Sometimes{Interval: 10 * time.Second}
	for l, last := new(load), false; !last; {
		a.buffer.await(a.patience)
		// After a freeze the source may be another's. A transaction would then be refused, but nothing else would.
		if err := a.service.cluster.Confirm(ctx); err != nil {
			return err
		}
		if err := a.session.Begin(ctx); err != nil {
			return err
		}
		l, last = a.buffer.take(l)
		began, state := time.Now(), l.after.checkpoint()
		state.Cleanups = append(a.cleaner.pending(), l.cleanups...)
		if err := a.commit(ctx, &l.Batch, state); err != nil {
			return err
		}
		a.cleaner.add(l.cleanups)
		if !last || l.Size() > 0 {
			a.flowed.Store(true)
		}
		// Only now, and only this far: then a database that has forgotten more is always a fault.
		if err := a.plan.db.Release(state.Position); err != nil {
			return err
		}
		a.buffer.adapt(l.weight(), time.Since(began))
		a.observe(l, began)
		if l.deadLetters > 0 {
			deadLetterLog.Do(func() { a.logDeadLetters(l) })
		}
		l.Reset()
	}
	return nil
}

func (a *attempt) observe(l *load, began time.Time) {
	a.count(l, a.last.Position, a.Poll)
	if !l.oldest.IsZero() {
		a.latency.Observe(time.Since(l.oldest).Seconds())
	}
	if a.Published != nil {
		a.Published(a.Name, l.Records, began)
	}
}

func (a *attempt) commit(ctx context.Context, batch *sink.Batch, state checkpoint.Checkpoint) (err error) {
	if batch.Checkpoint, err = state.Encode(); err != nil {
		return err
	}
	if err := a.session.Commit(ctx, batch); err != nil {
		return err
	}
	a.stored, a.last = batch.Checkpoint, state
	return nil
}

func (a *attempt) logDeadLetters(l *load) {
	details := []zap.Field{zap.Int("rows", l.deadLetters)}
	// A letter in several pieces is not worth putting together for a log line.
	if first, _, err := transform.ParseDeadLetter(l.Dead[:1]); err == nil {
		details = append(append(details, zap.String("table", first.Table)), fields(&first.Reason)...)
	}
	a.Log.Warn("rows went to the dead letters", details...)
}
