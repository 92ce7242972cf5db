package relay

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/cdc/cdc/internal/wait"
)

// A batch is at most maxBatch bytes, and less when many sources have to share
// batchBudget. Each source holds two. A row is never split, so a larger one makes a batch of its own.
const (
	maxBatch    = 8 << 20
	batchBudget = 16 << 20
)

// maxVetting keeps an instance with many sources from opening all their connections at once.
const maxVetting = 16

// ErrAllStopped means that every source has a problem that someone has to fix.
var ErrAllStopped = errors.New("no source is left that can run")

// A Cluster decides which instance runs a source.
type Cluster interface {
	// Take offers to run a source, and returns once it is this instance's. It calls standBy
	// if another has it meanwhile. The context ends when the source is to move, which it does on release.
	Take(ctx context.Context, source string, standBy func()) (held context.Context, release func(), err error)
	// Confirm fails unless the cluster is sure not to have given up on this instance.
	Confirm(context.Context) error
}

// A Service runs any number of sources, each of which fails alone.
type Service struct {
	relays  []*Relay
	latency *prometheus.HistogramVec
	vetting *semaphore.Weighted
	owned   atomic.Int32

	// Set by Run.
	cluster Cluster
	stop    context.CancelCauseFunc
}

// NewService returns a service that is ready to run.
func NewService(relays []*Relay) *Service {
	s := &Service{relays: relays, latency: newLatency(), vetting: semaphore.NewWeighted(maxVetting)}
	for _, r := range relays {
		r.service, r.latency = s, s.latency.WithLabelValues(r.Name)
	}
	return s
}

// Run returns nil once ctx has ended and what was read has been written, or ErrAllStopped.
func (s *Service) Run(ctx context.Context, cluster Cluster) error {
	s.cluster = cluster
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	var running sync.WaitGroup
	for _, r := range s.relays {
		running.Go(func() { r.run(ctx) })
	}
	running.Go(func() { s.shrinkWhenIdle(ctx) })
	running.Wait()
	if errors.Is(context.Cause(ctx), ErrAllStopped) {
		return ErrAllStopped
	}
	return nil
}

// shrinkWhenIdle returns the garbage of a start or a burst to the system, which the runtime would take minutes to do.
func (s *Service) shrinkWhenIdle(ctx context.Context) {
	for last, shrunk := int64(0), int64(-1); wait.For(ctx, 5*time.Second) == nil; {
		var events int64
		for _, status := range s.Statuses() {
			events += status.Events
		}
		if events == last && events != shrunk {
			debug.FreeOSMemory()
			shrunk = events
		}
		last = events
	}
}

// Statuses returns what each source is doing on this instance.
func (s *Service) Statuses() (all []Status) {
	for _, r := range s.relays {
		all = append(all, r.Status())
	}
	return all
}

// Status returns what one of its sources is doing.
func (s *Service) Status(source string) Status {
	return s.relays[slices.IndexFunc(s.relays, func(r *Relay) bool { return r.Name == source })].Status()
}

func (s *Service) stopIfAllHave() {
	if !slices.ContainsFunc(s.Statuses(), func(status Status) bool { return status.State != Stopped }) {
		s.stop(ErrAllStopped)
	}
}

// batchLimit follows the number of sources that the instance has at the moment.
func (s *Service) batchLimit() int {
	return max(minBatch, min(maxBatch, batchBudget/max(1, int(s.owned.Load()))))
}
