package relay

import "github.com/prometheus/client_golang/prometheus"

// A metric is read from a Status. It has no value where that does not know one.
type metric struct {
	*prometheus.Desc
	kind  prometheus.ValueType
	value func(Status) *float64
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"source"}, labels...), nil)
}

func counter(name, help string, count func(Status) int64) metric {
	return metric{describe(name, help), prometheus.CounterValue, func(s Status) *float64 { return new(float64(count(s))) }}
}

func gauge[N int64 | float64](name, help string, value func(Status) *N) metric {
	return metric{describe(name, help), prometheus.GaugeValue, func(s Status) *float64 {
		if v := value(s); v != nil {
			return new(float64(*v))
		}
		return nil
	}}
}

var metrics = []metric{
	counter("cdc_events_total", "Records published.", func(s Status) int64 { return s.Events }),
	counter("cdc_bytes_total", "Bytes published, before compression.", func(s Status) int64 { return s.Bytes }),
	counter("cdc_dead_letters_total", "Rows that went to the dead letters.", func(s Status) int64 { return s.DeadLetters }),
	counter("cdc_retries_total", "Times that the source failed and had to start again from its checkpoint.", func(s Status) int64 { return s.Retries }),
	gauge("cdc_lag_seconds", "How long the oldest commit has waited that may hold an unpublished event; 0 when idle.", func(s Status) *float64 { return map[bool]*float64{true: &s.LagSeconds}[s.Owned] }),
	gauge("cdc_lag_bytes", "Bytes of the database's log after the checkpoint.", func(s Status) *int64 { return s.LagBytes }),
	gauge("cdc_retained_wal_bytes", "Bytes of WAL that PostgreSQL keeps for the slot.", func(s Status) *int64 { return s.RetainedBytes }),
	gauge("cdc_checkpoint_expiry_seconds", "Time until MySQL may purge the binlog file that the checkpoint is in.", func(s Status) *float64 { return s.ExpirySeconds }),
}

var stateMetric = describe("cdc_source_state", "1 for the state that the source is in, and 0 for the others.", "state")

func newLatency() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "cdc_publish_latency_seconds", Help: "Time from commit until published, for the oldest row of each batch.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
	}, []string{"source"})
}

// Describe implements prometheus.Collector.
func (s *Service) Describe(out chan<- *prometheus.Desc) {
	for _, m := range metrics {
		out <- m.Desc
	}
	out <- stateMetric
	s.latency.Describe(out)
}

// Collect implements prometheus.Collector.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	for _, status := range s.Statuses() {
		for _, m := range metrics {
			if value := m.value(status); value != nil {
				out <- prometheus.MustNewConstMetric(m.Desc, m.kind, *value, status.Source)
			}
		}
		for _, state := range states {
			out <- prometheus.MustNewConstMetric(stateMetric, prometheus.GaugeValue, map[bool]float64{true: 1}[state == status.State], status.Source, string(state))
		}
	}
	s.latency.Collect(out)
}
