// Package console is all that cdc serves over HTTP: health, metrics, and a page that shows the cluster at work.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cdc/cdc/internal/cluster"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink"
)

// Options say where the console is, and who may see it.
type Options struct {
	Listen    string      `yaml:"listen"`
	Token     secret.Text `yaml:"token"`
	TokenFile string      `yaml:"token_file"`
	// Hosts are the DNS names under which browsers reach it.
	Hosts []string `yaml:"hosts"`
}

// A Backend is the instance that serves the console.
type Backend struct {
	Instance, Version string

	Service  *relay.Service
	Schedule *reconcile.Schedule
	Metrics  []prometheus.Collector // beside theirs
	Cluster  cluster.Cluster
	Store    sink.Follower
	Sources  map[string]Source
}

// A Source is one that the instance lists, whoever owns it.
type Source struct {
	reconcile.Source // whose relay is not running, and only queries
	// Compared is the same with a relay that may read the log.
	Compared    reconcile.Source
	EventTopics func(archivedBy, topic string) bool
}

//go:embed static
var static embed.FS

// Handler returns the handler for a server that listens at an address.
func Handler(opts Options, address net.Addr, backend Backend) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(backend.Service, backend.Schedule, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(backend.Metrics...)
	page, _ := fs.Sub(static, "static") // it is embedded
	g, overview := newGuard(opts, address), &overview{Backend: backend}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { respond(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", backend.ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /", g.page(http.FileServerFS(page)))
	mux.Handle("GET /api/status", g.data(overview.serve))
	mux.Handle("GET /api/sources/{source}/events", g.data(backend.about(backend.streamEvents)))
	mux.Handle("GET /api/sources/{source}/dead-letters", g.data(backend.about(backend.listLetters)))
	mux.Handle("POST /api/sources/{source}/dead-letters/retry", g.data(backend.about(backend.retryLetters)))
	mux.Handle("GET /api/sources/{source}/comparison", g.data(backend.about(backend.lastComparison)))
	mux.Handle("POST /api/sources/{source}/comparison", g.data(backend.about(backend.compare)))
	mux.Handle("GET /api/sources/{source}/trace", g.data(backend.about(backend.trace)))
	mux.Handle("GET /api/sources/{source}/search", g.data(backend.about(backend.search)))
	mux.Handle("GET /v1/sources/{source}/history", g.data(backend.about(backend.streamHistory)))
	return mux
}

func (b Backend) ready(w http.ResponseWriter, _ *http.Request) {
	code, states := http.StatusOK, map[string]relay.State{}
	for _, status := range b.Service.Statuses() {
		if states[status.Source] = status.State; !status.State.Flowing() && status.State != relay.Standby {
			code = http.StatusServiceUnavailable
		}
	}
	respond(w, code, states)
}

// about finds the source that a request names. An error from serve means that it has written nothing.
func (b Backend) about(serve func(http.ResponseWriter, *http.Request, Source) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if source, listed := b.Sources[r.PathValue("source")]; !listed {
			respond(w, http.StatusNotFound, problem.New("this instance's configuration does not list that source").WithFix("open the console of its owner"))
		} else if err := serve(w, r, source); err != nil {
			respond(w, http.StatusBadGateway, problem.List(err)[0])
		}
	}
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // nobody is left to tell
}
