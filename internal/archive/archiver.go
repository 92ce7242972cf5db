package archive

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink/kafka"
)

// An Archiver copies one source's topics. It is a consumer like any other, and so never holds up publishing.
type Archiver struct {
	*Archive
	Source string
	Topics func(topic string) bool
	Kafka  *kafka.Store
	Log    *zap.Logger

	urgency  rate.Sometimes
	surveyed history.Marks // how far it had come when it last looked
}

// stallAtExit is how long the last copying may go without progress.
const stallAtExit = 15 * time.Second

// Run is a relay.Companion. When the instance stops, it first archives all that was published.
func (a *Archiver) Run(held context.Context, drained func() (stopping bool)) {
	a.urgency.Interval = 5 * time.Minute
	a.gauges.set(a.Source, &backlog{})
	defer a.gauges.set(a.Source, nil)
	var repeats problem.Repeats
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 15 * time.Second
	for {
		err := a.attempt(held, func() { pauses.Reset(); repeats = problem.Repeats{} }, (*attempt).keepUp)
		if held.Err() != nil {
			break
		}
		if repeats.Due(err) {
			a.complain("cannot archive; retrying", err)
		}
		if wait.For(held, pauses.NextBackOff()) != nil {
			break
		}
	}
	if !drained() {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(held))
	defer cancel()
	watchdog := time.AfterFunc(stallAtExit, cancel)
	defer watchdog.Stop()
	if err := a.attempt(ctx, func() { watchdog.Reset(stallAtExit) }, (*attempt).catchUp); err != nil {
		a.complain("the last events are not archived yet; the source's next owner will see to them", err)
	}
}

func (a *Archiver) complain(message string, err error) {
	p := problem.List(err)[0]
	a.Log.Warn(message, zap.String("cause", p.Cause), zap.String("fix", p.Fix))
}

// attempt takes the archive over from whoever had it, and shares nothing with the last, so every fault has the same cure.
func (a *Archiver) attempt(ctx context.Context, progress func(), work func(*attempt, context.Context) error) (err error) {
	t := &attempt{Archiver: a, progress: progress}
	if t.reader, err = a.Kafka.NewReader(ctx); err != nil {
		return err
	}
	defer t.reader.Close()
	session, stored, err := a.Kafka.Claim(ctx, a.Source+".archive")
	if err != nil {
		_, _ = t.survey(ctx, a.surveyed) // for the alert; err says more than its own would
		return err
	}
	t.session = session
	defer session.Close()
	if err := t.recover(ctx, stored); err != nil {
		return err
	}
	return work(t, ctx)
}

// keepUp copies what is new at each interval, and tidies in between.
func (t *attempt) keepUp(ctx context.Context) error {
	for {
		due := time.Now().Add(t.opts.FlushEvery)
		if err := t.catchUp(ctx); err != nil {
			return err
		}
		for {
			if more, err := t.tidy(ctx); err != nil {
				return err
			} else if !more || time.Now().After(due) {
				break
			}
		}
		t.merger = nil
		if err := errors.Join(wait.For(ctx, time.Until(due)), ctx.Err()); err != nil {
			return err
		}
	}
}
