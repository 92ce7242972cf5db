package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/cdc/cdc/internal/testenv"
)

// awaitMetric waits until the source has a metric, with a value that is fine.
func (s *scenario) awaitMetric(name, what string, fine func(float64) bool) {
	s.Helper()
	s.eventually(name+" to be "+what, func() bool {
		_, metrics, _ := s.cdc.Get(s.Context(), "/metrics")
		_, text, _ := strings.Cut(lineWith(metrics, fmt.Sprintf("%s{source=%q} ", name, s.name)), " ")
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return err == nil && fine(value)
	})
}

func TestLagTellsIdleFromStuck(t *testing.T) {
	onOwnServers(t, func(s *scenario) {
		broker := own(s.T, testenv.StartKafka, testenv.KafkaOptions{Proxied: true})
		s.kafka = broker
		s.start()
		s.insert(1, 3)
		s.catchUp()
		s.awaitMetric("cdc_publish_latency_seconds_count", "above 0", func(n float64) bool { return n > 0 })
		if s.postgres {
			s.awaitMetric("cdc_retained_wal_bytes", "above 0", func(n float64) bool { return n > 0 })
		} else {
			s.awaitMetric("cdc_checkpoint_expiry_seconds", "30 days", func(n float64) bool { return int(n/86400+0.5) == 30 })
		}
		s.awaitMetric("cdc_lag_seconds", "0", func(n float64) bool { return n == 0 })

		broker.Node(0).Proxy.Down()
		s.insert(4, 5000)
		s.awaitMetric("cdc_lag_bytes", "those rows", func(n float64) bool { return n > 100_000 })
		s.awaitMetric("cdc_lag_seconds", "growing", func(n float64) bool { return n > 3 })
		check(s.T, broker.Node(0).Proxy.Heal())
		s.wantPublished(span(1, 5000))
		s.awaitMetric("cdc_lag_seconds", "0 again", func(n float64) bool { return n == 0 })
	})
}

func TestSampledEventsBecomeSpans(t *testing.T) {
	t.Parallel()
	spans := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request traces.TracesData
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &request); err != nil {
			t.Error(err)
			return
		}
		for _, span := range request.ResourceSpans[0].ScopeSpans[0].Spans {
			spans <- fmt.Sprintf("%s %x %x %s", r.URL.Path, span.TraceId, span.ParentSpanId, span.Name)
		}
	}))
	defer receiver.Close()

	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	s := newScenario(t, sharedPostgres(t))
	s.top = "tracing: {endpoint: " + receiver.URL + "}"
	s.exec(`ALTER TABLE domain_event ADD traceparent TEXT; INSERT INTO domain_event (event_type, payload, traceparent)
		SELECT 't', '{}', '00-` + trace + `-` + parent + `-0' || sampled FROM generate_series(0, 1) sampled`)
	s.start()
	equal(t, "the header", header(s.take(s.topic(), 2)[1], "traceparent"), "00-"+trace+"-"+parent+"-01")
	s.stop()
	equal(t, "the number of spans", len(spans), 1)
	equal(t, "the span", <-spans, "/v1/traces "+trace+" "+parent+" send "+s.topic())
}

func TestStoppedSourceStillTellsWhatItRetains(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.others = []*scenario{newScenario(t, sharedMySQL(t))}
	s.start()
	s.stop()
	s.tables = "{name: domain_event, columns: {key: missing}}"
	s.launch()
	s.awaitMetric("cdc_retained_wal_bytes", "above 0", func(n float64) bool { return n > 0 })
}
