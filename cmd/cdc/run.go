package main

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/archive"
	"github.com/cdc/cdc/internal/console"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/internal/tracing"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Publish the sources' events until stopped",
		Long: `Instances with the same cluster share the sources that they list. Each serves a console at http.listen.
On SIGTERM or Ctrl-C it stops reading, writes what it has read, hands its sources on, and exits with 0.
It exits with 1 when every source has a problem that someone has to fix.`,
		Example: "  cdc run\n  cdc run -c /etc/cdc/cdc.yaml",
		Args:    noArgs,
		RunE:    action(func(ctx context.Context, _ []string) error { return a.run(ctx) }),
	}
}

func (a *app) run(ctx context.Context) error {
	if os.Getenv("GOGC") == "" { // most of the heap is batches, which are cheap to mark and dear to double
		debug.SetGCPercent(50)
	}
	s, err := a.load()
	if err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", s.HTTP.Listen)
	if err != nil {
		return problem.New("cannot serve HTTP: %v", err).WithFix("stop what is using that address, or set http.listen to another")
	}
	defer listener.Close()
	relays := s.relays()
	stopTracing, err := s.addTracing(ctx, relays)
	if err != nil {
		return err
	}
	defer stopTracing()
	schedule := s.addReconcilers(relays)
	s.addArchivers(relays)
	return s.serve(ctx, listener, relay.NewService(relays), schedule)
}

// serve runs the sources and the console until ctx ends, or no source can run.
func (s *setup) serve(ctx context.Context, listener net.Listener, service *relay.Service, schedule *reconcile.Schedule) error {
	instance := cmp.Or(s.Instance, instanceAt(listener.Addr()))
	handler := console.Handler(s.HTTP, listener.Addr(), s.backend(service, schedule, instance))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: zap.NewStdLog(s.log)}
	go func() { _ = server.Serve(listener) }() // it returns when closed
	defer server.Close()

	s.log.Info("starting", zap.String("version", version()), zap.Int("sources", len(s.Sources)), zap.String("console", "http://"+listener.Addr().String()))
	if err := s.cluster.Run(ctx, service, instance, s.log); err != nil {
		s.log.Error(err.Error())
		return errReported
	}
	s.log.Info("stopped")
	return nil
}

func (s *setup) addTracing(ctx context.Context, relays []*relay.Relay) (stop func(), err error) {
	if s.Tracing.Endpoint == "" {
		return func() {}, nil
	}
	tracer, err := tracing.New(ctx, s.Tracing.Endpoint, s.log)
	if err != nil {
		return nil, err
	}
	for _, r := range relays {
		r.Published = tracer.Published
	}
	return tracer.Close, nil
}

// addReconcilers has each source compared now and then by its owner, if that is configured.
func (s *setup) addReconcilers(relays []*relay.Relay) *reconcile.Schedule {
	schedule := reconcile.NewSchedule(s.Reconcile)
	if s.Reconcile.Every > 0 {
		for i, src := range s.reconcilers() {
			relays[i].Companions = append(relays[i].Companions, func(held context.Context, _ func() bool) { schedule.Watch(held, src) })
		}
	}
	return schedule
}

// addArchivers gives each relay one, if there is an archive. A topic that several publish to is the first one's.
func (s *setup) addArchivers(relays []*relay.Relay) {
	if s.Archive.Store == nil {
		return
	}
	var earlier []matcher
	for i, r := range relays {
		own, taken := publishedBy(s.chosen[i]), anyOf(earlier)
		archiver := &archive.Archiver{
			Archive: s.Archive.Store, Source: r.Name, Kafka: s.kafka, Log: r.Log,
			Topics: func(topic string) bool { return own(topic) && !taken(topic) },
		}
		earlier, r.Companions = append(earlier, own), append(r.Companions, archiver.Run)
	}
}

// instanceAt returns a name that outlasts a restart, and that no other process on the machine can have.
func instanceAt(address net.Addr) string {
	host, _ := os.Hostname() // without one the port has to do
	_, port, _ := net.SplitHostPort(address.String())
	return host + "-" + port
}

func (s *setup) backend(service *relay.Service, schedule *reconcile.Schedule, instance string) console.Backend {
	backend := console.Backend{
		Cluster: s.cluster, Instance: instance, Version: version(), Service: service, Schedule: schedule, Store: s.store, Sources: map[string]console.Source{},
	}
	if s.Archive.Store != nil {
		backend.Metrics = append(backend.Metrics, s.Archive.Store)
	}
	queries, compared := *s, s.reconcilers()
	queries.onlyQueries = true
	for i, src := range queries.reconcilers() {
		backend.Sources[src.Relay.Name] = console.Source{Source: src, Compared: compared[i], EventTopics: s.eventTopics([]string{src.Relay.Name})}
	}
	return backend
}
