// Package cluster shares sources among the instances of cdc that list them, and
// tells anyone what they are doing.
//
// Kafka's consumer groups decide who should run a source. They cannot keep a
// frozen owner from waking, so it is the sink's own fence that keeps events safe.
package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink/kafka"
)

const (
	heartbeatInterval = 400 * time.Millisecond // which is also how soon a rebalance is noticed
	reportInterval    = 2 * time.Second
	// noteInterval keeps a problem whose words keep changing from causing rebalance after rebalance.
	noteInterval = 10 * time.Second
	// gatherOffers is how long the first join waits for the next source to be vetted.
	gatherOffers = time.Second
)

// A Member is this instance's part in its cluster.
type Member struct {
	*seats
	store          *kafka.Store
	name, instance string
	log            *zap.Logger

	group      *kafka.Group
	joined     bool
	note       []byte // as last joined with
	ailing     []string
	noted      time.Time
	reported   time.Time
	complaints problem.Repeats
}

// NewMember returns a member that has yet to join. The instance's name should outlast a restart.
func NewMember(store *kafka.Store, name, instance string, log *zap.Logger) *Member {
	return &Member{seats: newSeats(), store: store, name: name, instance: instance, log: log, group: store.Group(name, instance)}
}

// Run runs the service as a member, and leaves once its sources have stopped.
func (m *Member) Run(ctx context.Context, service *relay.Service) error {
	// It stays a member while they drain.
	belonging, leave := context.WithCancel(context.WithoutCancel(ctx))
	left := make(chan struct{})
	go func() {
		defer close(left)
		m.belong(belonging, service)
	}()
	err := service.Run(ctx, m.seats)
	leave()
	<-left
	return err
}

func (m *Member) belong(ctx context.Context, service *relay.Service) {
	defer func() { m.group.Close() }()
	m.awaitOffers(ctx, service)
	for ctx.Err() == nil {
		err := m.step(ctx, service)
		switch {
		case errors.Is(err, kafka.ErrRebalancing):
			m.joined = false
			continue
		case errors.Is(err, kafka.ErrEvicted), errors.Is(err, kafka.ErrNamesake):
			m.startOver(ctx, err)
			continue
		case err != nil && ctx.Err() == nil:
			m.complain(err)
		}
		pause, cancel := context.WithTimeout(ctx, heartbeatInterval)
		_ = m.Await(pause, func() bool { return m.due && err == nil }) // either way it is time for the next step
		cancel()
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := m.group.Leave(leaving); err != nil && m.joined {
		m.log.Warn("could not leave the cluster, so its sources move only when this instance has timed out", zap.Error(err))
	}
}

// awaitOffers keeps a restarted instance from giving away the sources that it has yet to vet.
func (m *Member) awaitOffers(ctx context.Context, service *relay.Service) {
	for last, since := 0, time.Now(); ctx.Err() == nil && time.Since(since) < gatherOffers; time.Sleep(5 * time.Millisecond) {
		waiting := 0
		for _, status := range service.Statuses() {
			if status.State == relay.Starting && m.Holds(func() bool { return m.bySource[status.Source] == nil }) {
				waiting++
			}
		}
		if waiting == 0 {
			return
		} else if waiting != last {
			last, since = waiting, time.Now()
		}
	}
}

// step joins if there is a reason to, and otherwise shows that the member is alive.
func (m *Member) step(ctx context.Context, service *relay.Service) error {
	due := !m.joined || m.Holds(func() bool { return m.due })
	if due || time.Since(m.noted) > noteInterval && (!bytes.Equal(m.note, m.noteOf(service)) || !slices.Equal(m.ailing, ailingOf(service))) {
		return m.join(ctx, service)
	}
	sent := time.Now()
	err := m.group.Heartbeat(ctx)
	if err == nil || errors.Is(err, kafka.ErrRebalancing) {
		m.Update(func() { m.confirmed, m.refusal = sent, nil })
	}
	if err != nil || time.Since(m.reported) < reportInterval {
		return err
	}
	m.reported = time.Now()
	return m.report(ctx, service)
}

func (m *Member) join(ctx context.Context, service *relay.Service) error {
	offer, first := m.offer(), m.noted.IsZero()
	offer.Note, offer.Ailing, m.joined = m.noteOf(service), ailingOf(service), false
	sent := time.Now()
	assigned, err := m.group.Join(ctx, offer)
	if err != nil {
		return err
	}
	m.settle(offer, assigned, sent)
	if len(assigned) != len(offer.Owned) || first {
		m.log.Info("the cluster has shared out the sources", zap.String("cluster", m.name), zap.String("instance", m.instance),
			zap.Int("own", len(assigned)), zap.Int("offered", len(offer.Sources)))
	}
	// One that takes its former self's place gets the old share without a rebalance, whatever it offers now.
	m.joined, m.note, m.ailing, m.noted, m.complaints = !first, offer.Note, offer.Ailing, time.Now(), problem.Repeats{}
	return nil
}

func ailingOf(service *relay.Service) (sources []string) {
	for _, status := range service.Statuses() {
		if status.Ailing {
			sources = append(sources, status.Source)
		}
	}
	return sources
}

func (m *Member) startOver(ctx context.Context, cause error) {
	fields := []zap.Field{zap.String("cause", cause.Error())}
	if errors.Is(cause, kafka.ErrNamesake) {
		// Taking the name back would have the two evict each other for ever.
		m.group.Close()
		m.instance += "-" + rand.Text()[:6]
		m.group = m.store.Group(m.name, m.instance)
		fields = append(fields, zap.String("fix", "give each instance a host name or an `instance` of its own"))
	}
	m.log.Warn("giving up this instance's sources, and joining the cluster again", fields...)
	m.joined = false
	_ = m.forfeit(ctx) // the loop sees to the end of ctx
}

func (m *Member) complain(err error) {
	p := problem.List(err)[0]
	m.Update(func() {
		if m.refusal = nil; !p.Passing {
			m.refusal = p
		}
	})
	if m.Holds(func() bool { return len(m.bySource) == 0 }) {
		return // the sources have said why
	}
	if m.complaints.Due(p) {
		m.log.Warn("cannot reach the cluster; retrying", zap.String("cause", p.Cause), zap.String("fix", p.Fix))
	}
}
