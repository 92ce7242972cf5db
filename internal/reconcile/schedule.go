package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/wait"
)

// Options is the reconcile block of the configuration.
type Options struct {
	// Every is how often `cdc run` compares, or 0 for never.
	Every time.Duration `yaml:"every"`
	Since time.Duration `yaml:"since"`
}

// maxKept is how many differences a Result has. `cdc reconcile` lists them all.
const maxKept = 200

// A Result is a comparison that `cdc run` has made.
type Result struct {
	Summary
	First   []Difference     `json:"first"`
	Problem *problem.Problem `json:"problem,omitempty"`
}

// A Schedule compares each source on the instance that owns it, one at a time.
type Schedule struct {
	opts Options
	turn chan struct{}

	mu       sync.Mutex
	last     map[string]*Result // by source, whoever asked
	measured map[string]*Result // the last that succeeded, of the sources that are being watched
}

// NewSchedule returns one that is not watching any source yet.
func NewSchedule(opts Options) *Schedule {
	return &Schedule{opts: opts, turn: make(chan struct{}, 1), last: map[string]*Result{}, measured: map[string]*Result{}}
}

// Watch compares a source again and again, until ctx ends.
func (s *Schedule) Watch(ctx context.Context, source Source) {
	name := source.Relay.Name
	s.update(func() { s.measured[name] = &Result{Summary: Summary{At: time.Now()}} })
	defer s.update(func() { delete(s.measured, name) })
	// The first comes soon, or a source that often moves would never have one.
	for pause := min(s.opts.Every, time.Minute); wait.For(ctx, pause) == nil; pause = s.opts.Every {
		switch result := s.Compare(ctx, source); {
		case ctx.Err() != nil:
		case result.Problem != nil:
			source.Relay.Log.Warn("could not reconcile", zap.String("cause", result.Problem.Cause), zap.String("fix", result.Problem.Fix))
		case result.Total() > 0:
			source.Relay.Log.Warn("reconciling found differences", zap.Any("differences", result.Differences),
				zap.String("fix", "run `cdc reconcile "+name+"` to list them, and with --resend to send what is missing"))
		}
	}
}

// Compare makes a comparison now, or once the one under way is over.
func (s *Schedule) Compare(ctx context.Context, source Source) *Result {
	result := &Result{First: []Difference{}}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return result
	}
	var err error
	result.Summary, err = source.Compare(ctx, time.Now().Add(-s.opts.Since), false, func(d Difference) error {
		if len(result.First) < maxKept {
			result.First = append(result.First, d)
		}
		return nil
	})
	if err != nil {
		result.Problem = problem.List(err)[0]
	}
	s.update(func() {
		if ctx.Err() != nil {
			return
		}
		if s.last[result.Source] = result; err == nil && s.measured[result.Source] != nil {
			s.measured[result.Source] = result
		}
	})
	return result
}

// Last returns this instance's latest comparison of a source, or nil.
func (s *Schedule) Last(source string) (result *Result) {
	s.update(func() { result = s.last[source] })
	return result
}

func (s *Schedule) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

var (
	differencesMetric = prometheus.NewDesc("cdc_reconcile_differences", "Differences that the last comparison found.", []string{"source", "kind"}, nil)
	overdueMetric     = prometheus.NewDesc("cdc_reconcile_missed_runs", "Intervals that have passed since a comparison last succeeded.", []string{"source"}, nil)
)

// Describe implements prometheus.Collector.
func (*Schedule) Describe(out chan<- *prometheus.Desc) {
	out <- differencesMetric
	out <- overdueMetric
}

// Collect implements prometheus.Collector.
func (s *Schedule) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for source, result := range s.measured {
		out <- prometheus.MustNewConstMetric(overdueMetric, prometheus.GaugeValue, float64(time.Since(result.At)/s.opts.Every), source)
		for _, kind := range Kinds {
			if result.Differences != nil {
				out <- prometheus.MustNewConstMetric(differencesMetric, prometheus.GaugeValue, float64(result.Differences[kind]), source, string(kind))
			}
		}
	}
}
