package relay

import (
	"sync"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A State is what a source is doing.
type State string

// The states.
const (
	Starting    State = "starting"
	Backfilling State = "backfilling"
	Streaming   State = "streaming"
	Polling     State = "polling"
	Standby     State = "standby"  // while another instance has the source
	Retrying    State = "retrying" // after a fault that may pass
	Stopped     State = "stopped"  // until someone fixes a problem
)

var states = []State{Starting, Backfilling, Streaming, Polling, Standby, Retrying, Stopped}

// Flowing reports whether events are being published.
func (s State) Flowing() bool { return s == Backfilling || s == Streaming || s == Polling }

// A Status is a source as one instance sees it. The counts are those of that instance's run.
type Status struct {
	Source string `json:"source"`
	State  State  `json:"state"`
	Owned  bool   `json:"-"`
	// Ailing is set when this instance has been unable to use the database for so long that another should try.
	Ailing bool `json:"-"`

	Events          int64   `json:"events"`
	Bytes           int64   `json:"bytes"`
	DeadLetters     int64   `json:"dead_letters"`
	Retries         int64   `json:"retries"`
	EventsPerSecond float64 `json:"events_per_second"`

	// LagSeconds is how long the oldest commit has waited that may hold an unpublished event. It is 0 for an idle source.
	LagSeconds float64 `json:"lag_seconds"`
	// These are nil where the database does not tell.
	LagBytes      *int64   `json:"lag_bytes,omitempty"`
	RetainedBytes *int64   `json:"retained_wal_bytes,omitempty"`
	ExpirySeconds *float64 `json:"checkpoint_expiry_seconds,omitempty"`

	// Problem is the last, which is over if the source is flowing.
	Problem   *problem.Problem `json:"problem,omitempty"`
	ProblemAt time.Time        `json:"problem_at,omitzero"`
	// Warnings are risks, such as a slot that no source claims.
	Warnings []*problem.Problem `json:"warnings,omitempty"`
}

// ailingAfter is longer than most databases take to restart.
const ailingAfter = 15 * time.Second

// A monitor keeps a source's Status. All its methods are safe for concurrent use.
type monitor struct {
	mu     sync.Mutex
	status Status
	rate   growth
	lag    lag
	unfit  time.Time // since when it has failed to make a plan

	durable source.Position // the last that is known to be stored
	gauge   source.Gauge
	gauged  time.Time
}

func (m *monitor) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// Status returns what the source is doing.
func (m *monitor) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.status
	s.EventsPerSecond = m.rate.of(s.Events)
	s.Ailing = !m.unfit.IsZero() && time.Since(m.unfit) > ailingAfter
	if s.Owned {
		s.LagSeconds = m.lag.now().Seconds()
	}
	if !m.gauged.IsZero() {
		s.LagBytes, s.RetainedBytes = new(m.gauge.Unread), m.gauge.Retained
		if !m.gauge.Expires.IsZero() {
			s.ExpirySeconds = new(time.Until(m.gauge.Expires).Seconds())
		}
	}
	return s
}

// own starts afresh what only an owner can know.
func (m *monitor) own(owned bool) {
	m.update(func() { m.status.Owned, m.lag, m.durable, m.gauged = owned, lag{grace: m.lag.grace}, nil, time.Time{} })
}

// count takes a load that has become durable.
func (m *monitor) count(l *load, durable source.Position, polled bool) {
	m.update(func() {
		m.status.Events += int64(len(l.Records))
		m.status.Bytes += int64(l.Size())
		m.status.DeadLetters += int64(l.deadLetters)
		if m.durable = durable; !polled {
			m.lag.waiting = l.behind
		}
	})
}

// A growth is a count's rate over the last second or more.
type growth struct {
	count     int64
	at        time.Time
	perSecond float64
}

func (r *growth) of(count int64) float64 {
	if elapsed := time.Since(r.at); elapsed >= time.Second {
		*r = growth{count, time.Now(), float64(count-r.count) / elapsed.Seconds()}
	}
	return r.perSecond
}
