package archive

import (
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A backlog is the records that wait to be archived. It is zero if there are none.
type backlog struct {
	oldest  time.Time // when the first was sent
	expires time.Time // when Kafka may delete one, if ever
}

func (b *backlog) add(sent time.Time, retention time.Duration) {
	if b.oldest.IsZero() || sent.Before(b.oldest) {
		b.oldest = sent
	}
	if expires := sent.Add(retention); retention > 0 && (b.expires.IsZero() || expires.Before(b.expires)) {
		b.expires = expires
	}
}

// urgent reports whether half of the time is gone.
func (b *backlog) urgent() bool {
	return !b.expires.IsZero() && time.Until(b.expires) < time.Since(b.oldest)
}

// gauges has the backlog of each source that this instance archives.
type gauges struct{ bySource sync.Map }

func (g *gauges) set(source string, b *backlog) {
	if b == nil {
		g.bySource.Delete(source)
	} else {
		g.bySource.Store(source, b)
	}
}

var (
	lagMetric    = prometheus.NewDesc("cdc_archive_lag_seconds", "How long the oldest record has waited that is not archived.", []string{"source"}, nil)
	expiryMetric = prometheus.NewDesc("cdc_archive_expiry_seconds", "Time until Kafka may delete a record that is not archived.", []string{"source"}, nil)
)

// Describe implements prometheus.Collector.
func (*Archive) Describe(out chan<- *prometheus.Desc) {
	out <- lagMetric
	out <- expiryMetric
}

// Collect implements prometheus.Collector.
func (a *Archive) Collect(out chan<- prometheus.Metric) {
	for source, value := range a.gauges.bySource.Range {
		b, lag, left := value.(*backlog), 0.0, math.Inf(1)
		if !b.oldest.IsZero() {
			lag = time.Since(b.oldest).Seconds()
		}
		if !b.expires.IsZero() {
			left = time.Until(b.expires).Seconds()
		}
		out <- prometheus.MustNewConstMetric(lagMetric, prometheus.GaugeValue, lag, source.(string))
		out <- prometheus.MustNewConstMetric(expiryMetric, prometheus.GaugeValue, left, source.(string))
	}
}
