package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

// sharedBrokers each want TLS and a login.
var sharedBrokers = func() map[string]func(*testing.T) *testenv.Broker {
	all := map[string]func(*testing.T) *testenv.Broker{}
	for _, kind := range testenv.BrokerKinds {
		all[kind] = share(func(ctx context.Context) (*testenv.Broker, error) {
			return testenv.StartBroker(ctx, kind, true)
		})
	}
	return all
}()

// A sinkScenario publishes to any of the sinks.
type sinkScenario struct {
	*scenario
	kind   string
	broker *testenv.Broker // nil for Kafka

	mu       sync.Mutex
	received []*kgo.Record
}

// onEverySink runs a test on all five, with the databases taking turns.
func onEverySink(t *testing.T, test func(*sinkScenario)) {
	sharedBrokers["rabbitmq"](t) // before the parallel tests begin: on a loaded machine its first start takes minutes
	t.Parallel()
	for i, kind := range append(slices.Clone(testenv.BrokerKinds), "kafka") {
		t.Run(kind, func(t *testing.T) { test(newSinkScenario(t, kind, i%2 == 0)) })
	}
}

func newSinkScenario(t *testing.T, kind string, postgres bool) *sinkScenario {
	t.Parallel()
	s := &sinkScenario{kind: kind}
	if postgres {
		s.scenario = newScenario(t, sharedPostgres(t))
	} else {
		s.scenario = newScenario(t, sharedMySQL(t))
	}
	s.inCluster(0)
	if s.tables = keyedAndNamed + "}"; kind != "kafka" {
		s.broker = sharedBrokers[kind](t)
		s.block = s.broker.Sink
		s.exec(fmt.Sprintf(s.pick("GRANT CREATE ON SCHEMA public TO %s", "GRANT CREATE, INSERT, UPDATE, DELETE ON %s.* TO %[1]s"), s.name))
	}
	return s
}

func (s *sinkScenario) events() string {
	if s.kind == "rocketmq" {
		return s.name + "-events"
	}
	return s.topic()
}

// subscribe collects the events in the background.
func (s *sinkScenario) subscribe() {
	if s.broker != nil {
		check(s.T, s.broker.Declare(s.Context(), s.events()))
		s.consume()
	}
}

func (s *sinkScenario) consume() {
	go s.broker.Consume(s.Context(), s.events(), func(r *kgo.Record) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.received = append(s.received, r)
	})
}

// firstSights waits for some events, and fails unless they are the wanted ones, in order for each key.
func (s *sinkScenario) firstSights(want []int) (records []*kgo.Record) {
	s.Helper()
	s.eventually(fmt.Sprint(len(want), " events"), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.broker == nil {
			s.received = s.take(s.topic(), len(want))
		}
		seen := map[string]bool{}
		records = slices.DeleteFunc(slices.Clone(s.received), func(r *kgo.Record) bool {
			defer func() { seen[header(r, "event_id")] = true }()
			return seen[header(r, "event_id")]
		})
		return len(records) >= len(want)
	})
	last := map[string]*kgo.Record{}
	for _, r := range records {
		if before := last[string(r.Key)]; before != nil && numbers([]*kgo.Record{before})[0] > numbers([]*kgo.Record{r})[0] && header(r, "redelivered") == "" {
			s.Fatalf("%s came after %s", r.Value, before.Value)
		}
		last[string(r.Key)] = r
	}
	equal(s.T, "the events", spans(slices.Sorted(slices.Values(numbers(records)))), spans(want))
	return records
}

func TestEverySinkPublishesAcrossACrash(t *testing.T) {
	onEverySink(t, func(s *sinkScenario) {
		s.tables = keyedAndNamed + `, routes: [{when: "payload.n == 7", tags: [vip, eu]}]}`
		s.subscribe()
		s.command(0, "check")
		s.insert(1, 100)
		s.start()
		s.insert(101, 3000)
		s.cdc.Kill()
		s.start()
		s.insert(3001, 3100)
		records := s.firstSights(span(1, 3100))

		r := records[slices.Index(numbers(records), 7)]
		equal(s.T, "the record", fmt.Sprintf("%s %s %s %s %s", r.Topic, r.Key, header(r, "event_id"), header(r, "event_type"), gjson.GetBytes(r.Value, "source")),
			s.events()+" k7 e7 order.created "+s.name)
		for name, want := range map[string]map[string]string{
			"rabbitmq": {"tag.vip": "true", "tag.eu": "true", "message-id": "e7", "delivery-mode": "2"},
			"rocketmq": {"TAGS": "vip", "KEYS": "e7"},
		}[s.kind] {
			equal(s.T, name, header(r, name), want)
		}
		equal(s.T, "the tags", header(r, "tags"), "vip,eu")
		s.awaitStatus("sources.0.state", "streaming")
		contains(s.T, s.command(0, "checkpoint", "show"), s.name)
		s.stop()
		contains(s.T, s.command(1, "status"), "unowned")
	})
}

func TestEverySinkHasDeadLettersAndATail(t *testing.T) {
	onEverySink(t, func(s *sinkScenario) {
		s.block = strings.Replace(s.block, "{", "{max_message_bytes: 1000000, ", 1)
		s.subscribe()
		s.start()
		s.exec(`INSERT INTO domain_event (payload) VALUES ('{"n": 1, "key": "k"}')`)
		s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('big', '{"n": 0, "key": "k", "text": "` + strings.Repeat("x", 1_100_000) + `"}')`)
		s.insert(2, 2)
		s.firstSights(span(2, 2))
		s.eventually("two dead letters", func() bool { return strings.Contains(s.command(0, "dlq", "list"), "accepts") })
		contains(s.T, s.command(0, "tail", "--dead-letters", "--from-beginning", "--count=1"), s.name+".dead-letters")

		s.tables = strings.Replace(s.tables, "columns: {", `columns: {event_type: "event_type ?? 'late'", `, 1)
		s.command(1, "dlq", "retry", "--all")
		s.firstSights(span(1, 2))
		s.command(0, "dlq", "discard", "--all", "--yes")
		equal(s.T, "the letters that are left", strings.Contains(s.command(0, "dlq", "list"), "accepts"), false)

		tailed := make(chan testenv.Result, 1)
		go func() { result, _ := s.cdc.Command(s.patient(), "", "tail", "--count=1", "--json"); tailed <- result }()
		for n := 3; len(tailed) == 0; n++ {
			s.insert(n, n)
			time.Sleep(200 * time.Millisecond)
		}
		result := <-tailed
		contains(s.T, result.Stdout+result.Stderr, s.events(), "order.created")
		equal(s.T, "whether the tail began with an old event", strings.Contains(result.Stdout, `"e2"`), false)
	})
}

func TestEverySinksTailShowsAllOfANewTopic(t *testing.T) {
	onEverySink(t, func(s *sinkScenario) {
		if s.kind == "rabbitmq" { // where there is no topic to create, and an event waits for a queue
			s.subscribe()
		}
		check(s.T, s.cdc.Configure(s.config()))
		var printed strings.Builder
		tail := exec.CommandContext(s.patient(), sharedBinary(s.T).Path(), "tail", "--count=1", "--json", "-c", s.cdc.ConfigPath())
		tail.Stdout = &printed
		notes, err := tail.StderrPipe()
		check(s.T, err)
		check(s.T, tail.Start())
		_, err = bufio.NewReader(notes).ReadString('\n') // it says when it is following
		check(s.T, err)

		s.insert(1, 1)
		s.start()
		check(s.T, tail.Wait())
		contains(s.T, printed.String(), `"e1"`)
	})
}

// Around the broker's own limit, an event either arrives or is a dead letter, and holds nothing up.
func TestEverySinkGetsPastEventsAtItsLimit(t *testing.T) {
	onEverySink(t, func(s *sinkScenario) {
		limit := cmp.Or(map[string]int{"kafka": 1 << 20, "rocketmq": 4 << 20, "pulsar": 5 << 20}[s.kind], 16<<20)
		s.subscribe()
		s.start()
		for _, below := range []int{40_000, 1000, 400, 330, 260, 100} {
			s.exec(fmt.Sprintf(s.pick(`INSERT INTO domain_event (event_type, payload) VALUES ('t', jsonb_build_object('n', %d, 'key', 'k', 'x', repeat('x', %d)))`,
				`INSERT INTO domain_event (event_type, payload) VALUES ('t', JSON_OBJECT('n', %d, 'key', 'k', 'x', REPEAT('x', %d)))`), limit-below, limit-below))
		}
		s.eventually("each to be published or dead-lettered", func() bool {
			_, metrics, _ := s.cdc.Get(s.Context(), "/metrics")
			for dead := range 6 {
				if strings.Contains(metrics, fmt.Sprintf("cdc_dead_letters_total{source=%q} %d\n", s.name, dead)) {
					return strings.Contains(metrics, fmt.Sprintf("cdc_events_total{source=%q} %d\n", s.name, 6-dead))
				}
			}
			return false
		})
	})
}

func TestEverySinkHasAStandby(t *testing.T) {
	onEverySink(t, func(s *sinkScenario) {
		s.subscribe()
		s.start()
		first := s.cdc
		s.cdc = s.newCDC()
		s.start()
		s.insert(1, 100)
		s.firstSights(span(1, 100))
		check(s.T, first.Stop(s.patient()))
		s.insert(101, 200)
		s.firstSights(span(1, 200))
		_, page, err := s.cdc.Get(s.Context(), "/api/status")
		check(s.T, err)
		equal(s.T, "the console's problem", gjson.Get(page, "problem").Raw, "")

		s.answering("y\n", 0, "checkpoint", "reset", s.name, "--from", "now")
		s.stop()
		s.start()
		s.insert(201, 210)
		s.firstSights(span(1, 210))
	})
}

func TestEveryOtherSinkRefusesAWrongLoginAndWhatNeedsKafka(t *testing.T) {
	t.Parallel()
	for _, kind := range testenv.BrokerKinds {
		t.Run(kind, func(t *testing.T) {
			s := newSinkScenario(t, kind, true)
			for _, command := range [][]string{{"find"}, {"replay", "--to", "x"}, {"archive", "verify"}} {
				contains(t, s.command(2, command...), "needs Kafka, and the sink is "+kind)
			}
			s.top += "archive: {url: here}\n"
			contains(t, s.command(2, "check"), "the archive needs Kafka")

			s.top, s.block = "", strings.Replace(s.block, s.broker.Secret, password, 1)
			contains(t, s.command(1, "check"), "refused the", "login")
			if kind == "rocketmq" {
				s.block = strings.Replace(s.broker.Sink, "access_key: ", "access_key: no", 1)
				contains(t, s.command(1, "check"), "refused the login")
				s.block = strings.Replace(s.broker.Sink, ", insecure_skip_verify: true", "", 1)
				contains(t, s.command(2, "check"), "cannot verify", "insecure_skip_verify")
				s.block = s.broker.Sink
				s.command(0, "check")
				s.tables = `{name: domain_event, topic: "{source_name}.{event_type}"}`
				contains(t, s.command(2, "check"), "has a dot")
				return
			}
			s.block, _, _ = strings.Cut(s.broker.Sink, "tls:")
			s.block += "tls: true}"
			contains(t, s.command(1, "check"), cmp.Or(map[string]string{"pulsar": "tls"}[kind], "certificate"))
		})
	}
}
