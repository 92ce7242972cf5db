package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/sink/state"
)

// Leases is a cluster in which each source goes to the first instance that finds it free.
type Leases struct {
	Store *state.Store
	Name  string
}

// Run implements Cluster.
func (l Leases) Run(ctx context.Context, service *relay.Service, instance string, log *zap.Logger) error {
	return service.Run(ctx, &lessee{store: l.Store, service: service, instance: instance, log: log})
}

// Describe implements Cluster. It knows only the instances that own a source.
func (l Leases) Describe(ctx context.Context, expected []string) (Status, error) {
	roster, owned := kafka.Roster{Reports: map[string]string{}}, map[string][]string{}
	for _, source := range expected {
		held, err := l.Store.Holding(ctx, source)
		if err != nil {
			return statusOf(l.Name, kafka.Roster{}, expected), err
		} else if held != nil {
			roster.Reports[source], owned[held.Owner] = string(held.Report), append(owned[held.Owner], source)
		}
	}
	for _, instance := range slices.Sorted(maps.Keys(owned)) {
		roster.Members = append(roster.Members, kafka.RosterMember{Instance: instance, Offer: kafka.Offer{Owned: owned[instance]}})
	}
	return statusOf(l.Name, roster, expected), nil
}

// A lessee is one instance's side of it.
type lessee struct {
	store    *state.Store
	service  *relay.Service
	instance string
	log      *zap.Logger
	yielded  sync.Map // the sources that it has just left to others
}

const (
	leasePoll = 500 * time.Millisecond
	// yieldAfter is how long an owner retries before it lets another instance try, which may be able to reach the broker.
	yieldAfter = 30 * time.Second
)

// Take implements relay.Cluster.
func (l *lessee) Take(ctx context.Context, source string, standBy func()) (context.Context, func(), error) {
	if _, yielded := l.yielded.LoadAndDelete(source); yielded {
		if err := wait.For(ctx, 3*leasePoll); err != nil {
			return nil, nil, err
		}
	}
	held, lose := context.WithCancel(ctx)
	for {
		lease, err := l.store.TryLease(ctx, source, l.instance, lose)
		if lease != nil {
			return held, l.keep(ctx, source, lease, lose), nil
		}
		if err == nil {
			standBy()
			err = wait.For(ctx, leasePoll)
		}
		if err != nil {
			lose()
			return nil, nil, err
		}
	}
}

// Confirm implements relay.Cluster. The store refuses a former owner's claims and checkpoints, and its last batch is only a repeat.
func (*lessee) Confirm(context.Context) error { return nil }

// keep renews a lease whenever the source's commits do not, or its state changes, until release is called.
func (l *lessee) keep(ctx context.Context, source string, lease *state.Lease, lose func()) (release func()) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx)) // it is kept while the source drains
	done := make(chan struct{})
	go func() {
		defer close(done)
		var reported relay.State
		var events int64
		progressed := time.Now()
		for wait.For(ctx, leasePoll) == nil {
			status := l.service.Status(source)
			lease.SetReport([]byte(Source{status, l.instance, time.Now()}.encode()))
			if status.State.Flowing() || status.Events != events {
				events, progressed = status.Events, time.Now()
			}
			if status.Ailing || status.State != relay.Starting && time.Since(progressed) > yieldAfter {
				l.yielded.Store(source, true)
				lose()
			}
			if status.State == reported && lease.Age() < sink.SparseHeartbeat+2*time.Second {
				continue
			}
			if err := lease.Renew(ctx); err == nil {
				reported = status.State
			} else if errors.Is(err, state.ErrLeaseLost) {
				return
			}
		}
	}()
	return func() {
		stop()
		<-done
		lose()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := lease.Release(ctx); err != nil {
			l.log.Warn("the source's lease is left to run out", zap.String("source", source), zap.Error(err))
		}
	}
}
