// Package relay joins a source to a sink. It is the one place that decides what
// happens after a failure, and that lets a database forget what is durable.
package relay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/schema"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// Start says what a table's first start does about the rows that it has.
type Start string

// The ways to start. By default it is StartExisting, unless that is a guess.
const (
	StartExisting Start = "existing"
	StartNow      Start = "now"
)

// Options describes one source.
type Options struct {
	Name  string
	Start Start
	// Poll has the source query its tables, and not read the log.
	Poll         bool
	PollInterval time.Duration
	// Tables are in the order of the database's catalog.
	Tables []TableOptions
	// Schemas may be nil.
	Schemas       schema.Store
	RequireSchema bool

	Open func(context.Context) (source.Database, error)
	// Place spells a position for people.
	Place func(source.Position) string
	Store sink.Store
	// Broker is the one behind a Store that keeps its checkpoints in SQL, and otherwise nil.
	Broker sink.Broker
	Log    *zap.Logger
	// Companions run beside the source for as long as this instance holds it.
	Companions []Companion
	// Published, if set, is told of records that have become durable, and when their sending began.
	Published func(source string, records []sink.Record, began time.Time)
}

// A Companion works until held ends. It may then call drained, which returns once the last event
// is published, and reports whether the whole instance is stopping rather than handing the source over.
type Companion func(held context.Context, drained func() (stopping bool))

// A Relay carries one source's events.
type Relay struct {
	Options
	monitor
	patience patience
	service  *Service
	latency  prometheus.Observer
	flowed   atomic.Bool // whether the last attempt got anywhere
	caughtUp bool        // whether it ended because new shards have waited long enough
}

// New returns the relay of a source. A Service runs it.
func New(opts Options) *Relay {
	r := &Relay{Options: opts, monitor: monitor{status: Status{Source: opts.Name, State: Starting}}, patience: usualPatience}
	if opts.Broker != nil { // each checkpoint is then a write to somebody's database
		r.patience[quiet], r.patience[moved] = sink.SparseHeartbeat, sink.SparseHeartbeat
	}
	r.lag.grace = 1 + int(r.patience[moved]/gaugeInterval)
	return r
}

// warnings returns what is at risk, in the database and in the broker.
func (r *Relay) warnings(ctx context.Context, p *plan) []*problem.Problem {
	if r.Broker == nil {
		return p.catalog.Warnings
	}
	return slices.Concat(p.catalog.Warnings, r.Broker.Risks(ctx))
}

func (r *Relay) setState(state State) {
	r.update(func() {
		if state == Standby {
			r.durable, r.gauged = nil, time.Time{}
		}
		if r.status.State = state; state.Flowing() || state == Standby {
			r.lag.blind = time.Time{}
		} else if r.lag.blind.IsZero() {
			r.lag.blind = time.Now()
		}
	})
	if state == Stopped {
		r.service.stopIfAllHave()
	}
}

// run vets the source, and then runs it whenever the cluster gives it to this instance.
func (r *Relay) run(ctx context.Context) {
	r.persevere(ctx, r.vet)
	for ctx.Err() == nil {
		if r.persevere(ctx, r.hold); r.Status().Ailing {
			r.persevere(ctx, r.vet)
		}
	}
}

// inspect makes a plan, and notes what that shows: also for a source that cannot run, whose log is most at risk.
func (r *Relay) inspect(ctx context.Context) (*plan, error) {
	p, err := r.makePlan(ctx)
	r.update(func() {
		if err == nil {
			r.unfit = time.Time{}
		} else if r.unfit.IsZero() {
			r.unfit = time.Now()
		}
	})
	if p == nil {
		return nil, err
	}
	r.warn(r.warnings(ctx, p))
	if status := r.Status(); status.State == Stopped || err != nil {
		if c, err := r.Checkpoint(ctx); err == nil {
			r.update(func() { r.durable = c.Position })
		}
	}
	r.measure(ctx, p.db)
	return p, err
}

// vet fails unless this instance could run the source. Until then it does not
// offer to, so a wrong configuration takes nothing away from an instance that works.
func (r *Relay) vet(ctx context.Context) error {
	if err := r.service.vetting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.service.vetting.Release(1)
	p, err := r.inspect(ctx)
	if p != nil {
		defer p.db.Close()
	}
	if err == nil {
		err = r.Store.Check(ctx, r.Name, p.topics())
	}
	if err == nil {
		_, _, err = r.survey(ctx, p)
	}
	return err
}

// hold waits for the source, and runs it until it is to move.
func (r *Relay) hold(ctx context.Context) error {
	held, release, err := r.service.cluster.Take(ctx, r.Name, func() { r.setState(Standby) })
	if err != nil {
		return err
	}
	defer r.accompany(ctx, held)() // after the release, so that none of them delays a takeover
	defer release()
	r.service.owned.Add(1)
	defer r.service.owned.Add(-1)
	r.own(true)
	defer r.own(false)

	r.setState(Starting)
	r.persevere(held, r.attempt)
	if ctx.Err() == nil {
		r.Log.Info("handing the source over")
	}
	return nil
}

// accompany starts the companions. The function that it returns tells them that the source has drained, and waits for them.
func (r *Relay) accompany(running, held context.Context) (dismiss func()) {
	var companions sync.WaitGroup
	drained := make(chan struct{})
	for _, companion := range r.Companions {
		companions.Go(func() {
			companion(held, func() bool {
				<-drained
				return running.Err() != nil
			})
		})
	}
	return func() {
		close(drained)
		companions.Wait()
	}
}

// attempt starts from the stored checkpoint and shares nothing with the last, so every fault has the same cure.
func (r *Relay) attempt(ctx context.Context) error {
	for {
		a := &attempt{Relay: r}
		err := a.run(ctx)
		r.caughtUp = a.postponed && errors.Is(err, errShardsChanged) && ctx.Err() == nil
		switch {
		case ctx.Err() != nil:
			if a.writeErr != nil {
				r.Log.Warn("the last events were not stored, and will be read again", zap.Error(a.writeErr))
			}
			return nil
		case errors.Is(err, errShardsChanged), errors.Is(err, errColumnsChanged):
			r.Log.Info(err.Error())
		case errors.Is(err, sink.ErrFenced):
			// By a command, or by an instance of another cluster: claiming straight back would leave two doing little but fence each other.
			r.Log.Warn("standing by until the source has no owner", zap.String("cause", err.Error()))
			r.setState(Standby)
			if err := r.Store.AwaitVacancy(ctx, r.Name); err != nil {
				return err
			}
			r.setState(Starting)
		default:
			return err
		}
	}
}
