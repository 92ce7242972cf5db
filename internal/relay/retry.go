package relay

import (
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/wait"
)

// recheckAfter is how long a stopped source rests.
const recheckAfter = 30 * time.Second

// persevere calls try until it succeeds or ctx ends.
func (r *Relay) persevere(ctx context.Context, try func(context.Context) error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 5*time.Second
	var repeats problem.Repeats
	for {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if r.flowed.Swap(false) { // so this failure is a new one
			repeats = problem.Repeats{}
			pauses.Reset()
		}
		state, pause := Retrying, pauses.NextBackOff()
		if problem.Lasting(err) {
			state, pause = Stopped, recheckAfter
		}
		if repeats.Due(err) {
			r.report(state, err)
		}
		r.update(func() {
			r.status.Retries, r.status.Problem, r.status.ProblemAt = r.status.Retries+1, gravest(err), time.Now()
		})
		r.setState(state)
		if wait.For(ctx, pause) != nil {
			return
		}
	}
}

func gravest(err error) *problem.Problem {
	all := problem.List(err)
	return all[max(0, slices.IndexFunc(all, func(p *problem.Problem) bool { return !p.Passing }))]
}

// warn logs each warning when it is new.
func (r *Relay) warn(warnings []*problem.Problem) {
	known := r.Status().Warnings
	for _, w := range warnings {
		if !slices.ContainsFunc(known, func(k *problem.Problem) bool { return k.Fix == w.Fix }) {
			r.Log.Warn("at risk", fields(w)...)
		}
	}
	r.update(func() { r.status.Warnings = warnings })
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
