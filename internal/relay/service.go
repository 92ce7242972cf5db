package relay

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A batch is at most maxBatch bytes, and less when many sources have to share
// batchBudget. Each source holds two. A row is never split, so a larger one makes a batch of its own.
const (
	maxBatch    = 8 << 20
	batchBudget = 16 << 20
)

// ErrAllStopped means that every source has a problem that someone has to fix.
var ErrAllStopped = errors.New("no source is left that can run")

// A Service runs any number of sources, each of which fails alone.
type Service struct {
	relays   []*Relay
	registry *prometheus.Registry
}

// NewService returns a service that is ready to run.
func NewService(relays []*Relay) *Service {
	s := &Service{relays: relays, registry: prometheus.NewRegistry()}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, r := range relays {
		r.metrics = newMetrics(s.registry, r.Name)
		r.maxBatch = max(minBatch, min(maxBatch, batchBudget/len(relays)))
	}
	return s
}

// Run returns nil once ctx has ended and what was read has been written, or ErrAllStopped.
func (s *Service) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var running sync.WaitGroup
	for _, r := range s.relays {
		r.changed = func() {
			if s.allIn(Stopped) {
				stop(ErrAllStopped)
			}
		}
		running.Go(func() { r.run(ctx) })
	}
	running.Wait()
	if errors.Is(context.Cause(ctx), ErrAllStopped) {
		return ErrAllStopped
	}
	return nil
}

func (s *Service) allIn(states ...State) bool {
	return !slices.ContainsFunc(s.relays, func(r *Relay) bool { return !slices.Contains(states, r.State()) })
}

// Handler serves /healthz, /readyz and /metrics.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	return mux
}

// serveReadiness gives states but no causes: those can quote data, and this page is open to all.
func (s *Service) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	states := map[string]State{}
	for _, r := range s.relays {
		states[r.Name] = r.State()
	}
	w.Header().Set("Content-Type", "application/json")
	if !s.allIn(Backfilling, Streaming, Polling, Standby) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(states)
}
