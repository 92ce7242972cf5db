// Package relay joins a source to a sink. It is the one place that decides what
// happens after a failure, and that lets a database forget what is durable.
package relay

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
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
	Log   *zap.Logger
}

// A State is what a source is doing.
type State string

// The states.
const (
	Starting    State = "starting"
	Backfilling State = "backfilling"
	Streaming   State = "streaming"
	Polling     State = "polling"
	Standby     State = "standby"  // while another copy has the source
	Retrying    State = "retrying" // after a fault that may pass
	Stopped     State = "stopped"  // until someone fixes a problem
)

// recheckAfter is how long a stopped source rests.
const recheckAfter = 30 * time.Second

// A Relay carries one source's events.
type Relay struct {
	Options
	maxBatch int
	metrics  *metrics
	changed  func() // called after each change of state
	state    atomic.Value
	warned   bool
}

// New returns the relay of a source. A Service runs it.
func New(opts Options) *Relay {
	r := &Relay{Options: opts}
	r.state.Store(Starting)
	return r
}

// State returns what the source is doing.
func (r *Relay) State() State { return r.state.Load().(State) }

func (r *Relay) setState(state State) {
	r.state.Store(state)
	r.metrics.setState(state)
	r.changed()
}

// run makes attempt after attempt until ctx ends. Each starts from the stored
// checkpoint and shares nothing with the last, so every fault has the same cure.
func (r *Relay) run(ctx context.Context) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 5*time.Second
	var reported string
	var reportedAt time.Time
	for {
		a := &attempt{Relay: r}
		err := a.run(ctx)
		if ctx.Err() != nil {
			if a.writeErr != nil {
				r.Log.Warn("the last events were not stored, and will be read again", zap.Error(a.writeErr))
			}
			return
		}
		if errors.Is(err, errShardsChanged) {
			r.Log.Info(err.Error())
			continue
		}
		r.metrics.retries.Inc()
		if a.flowed {
			pauses.Reset()
		}
		if errors.Is(err, sink.ErrFenced) {
			// Claiming straight back would leave two copies doing little but fence each other.
			r.Log.Warn("standing by until the source has no owner", zap.String("cause", err.Error()))
			r.setState(Standby)
			if err = r.Store.AwaitVacancy(ctx, r.Name); ctx.Err() != nil {
				return
			} else if err == nil {
				r.setState(Starting)
				continue
			}
		}

		state, pause := Retrying, pauses.NextBackOff()
		if problem.Lasting(err) {
			state, pause = Stopped, recheckAfter
		}
		if a.flowed || err.Error() != reported || time.Since(reportedAt) > 5*time.Minute {
			r.report(state, err)
			reported, reportedAt = err.Error(), time.Now()
		}
		r.setState(state)

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Relay) report(state State, err error) {
	level, message := zap.WarnLevel, "source interrupted; retrying"
	if state == Stopped {
		level, message = zap.ErrorLevel, "source stopped"
	}
	for _, p := range problem.List(err) {
		r.Log.Log(level, message, fields(p)...)
	}
}

func fields(p *problem.Problem) []zap.Field {
	if p.Fix == "" {
		return []zap.Field{zap.String("cause", p.Cause)}
	}
	return []zap.Field{zap.String("cause", p.Cause), zap.String("fix", p.Fix)}
}
