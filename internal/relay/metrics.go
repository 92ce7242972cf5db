package relay

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics are one source's.
type metrics struct {
	events, bytes, deadLetters, retries prometheus.Counter
	latency                             prometheus.Histogram
	state                               *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer, source string) *metrics {
	with := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"source": source}, registry))
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &metrics{
		events:      counter("cdc_events_total", "Events published."),
		bytes:       counter("cdc_bytes_total", "Bytes published, before compression."),
		deadLetters: counter("cdc_dead_letters_total", "Rows that went to the dead letters."),
		retries:     counter("cdc_retries_total", "Times that the source failed and had to start again from its checkpoint."),
		latency: with.NewHistogram(prometheus.HistogramOpts{
			Name: "cdc_publish_latency_seconds", Help: "Time from commit until published, for the oldest row of each batch.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}),
		state: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cdc_source_state", Help: "1 for the state that the source is in, and 0 for the others.",
		}, []string{"state"}),
	}
	m.setState(Starting)
	return m
}

func (m *metrics) setState(current State) {
	for _, state := range []State{Starting, Backfilling, Streaming, Polling, Standby, Retrying, Stopped} {
		value := 0.0
		if state == current {
			value = 1
		}
		m.state.WithLabelValues(string(state)).Set(value)
	}
}

func (m *metrics) count(l *load) {
	if l.Size() == 0 {
		return
	}
	m.events.Add(float64(len(l.Records)))
	m.bytes.Add(float64(l.Size()))
	m.deadLetters.Add(float64(l.deadLetters))
	if !l.oldest.IsZero() {
		m.latency.Observe(time.Since(l.oldest).Seconds())
	}
}
