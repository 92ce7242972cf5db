package relay

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/source"
)

const gaugeInterval = 5 * time.Second

// A lag is the evidence that events may be waiting. The time since the last event
// would not do: it is the same for a source that is idle and one that is stuck.
type lag struct {
	// waiting is when a row was committed behind which others are known to wait.
	waiting time.Time
	// ends are the ends that the log has had, oldest first, as long as the checkpoint has not passed them.
	ends []logEnd
	// grace is how many intervals an idle source may take to store its progress.
	grace int
	// blind is since when nothing has been known of the log, as the source is not flowing and cannot look.
	blind time.Time
}

type logEnd struct {
	place uint64
	seen  time.Time
}

func (l *lag) now() (longest time.Duration) {
	times := []time.Time{l.waiting, l.blind}
	if len(l.ends) > l.grace {
		times = append(times, l.ends[0].seen)
	}
	for _, t := range times {
		if !t.IsZero() {
			longest = max(longest, time.Since(t))
		}
	}
	return longest
}

func (l *lag) note(g source.Gauge) {
	const most = 1000 // with fewer, the lag is only overstated
	l.ends = slices.DeleteFunc(l.ends, func(end logEnd) bool { return end.place <= g.At || end.place > g.End })
	if g.End > g.At && len(l.ends) < most {
		l.ends = append(l.ends, logEnd{g.End, time.Now()})
	}
}

// gaugeOften measures until ctx ends.
func (a *attempt) gaugeOften(ctx context.Context) error {
	for {
		a.measure(ctx, a.plan.db)
		if err := wait.For(ctx, gaugeInterval); err != nil {
			return err
		}
	}
}

// measure asks the database how far its log is ahead of the checkpoint. Publishing does not depend on the answer.
func (r *Relay) measure(ctx context.Context, db source.Database) {
	var durable source.Position
	r.update(func() {
		if time.Since(r.gauged) >= gaugeInterval && !r.Poll {
			durable = r.durable
		}
	})
	if durable == nil {
		return
	}
	gauge, err := db.Measure(ctx, durable)
	if err != nil {
		r.Log.Debug("cannot measure the lag", zap.Error(err))
		return
	}
	r.update(func() {
		r.gauge, r.gauged = gauge, time.Now()
		r.lag.note(gauge)
	})
}
