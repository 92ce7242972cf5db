package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.yaml.in/yaml/v4"
)

// asFlow turns a block of YAML into one line.
func asFlow(t *testing.T, block string) string {
	var value map[string]any
	check(t, yaml.Unmarshal([]byte(block), &value))
	flow, err := json.Marshal(value)
	check(t, err)
	return string(flow)
}

func (s *scenario) save(name, text string) (path string) {
	s.Helper()
	path = filepath.Join(filepath.Dir(s.cdc.ConfigPath()), name)
	check(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.T, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// initialize runs `cdc init` into a file, and returns what it printed.
func (s *scenario) initialize(wantStatus int, file string) string {
	s.Helper()
	return s.command(wantStatus, "init", s.url(), "--brokers", strings.Join(s.kafka.Brokers(), ","), "-c", file)
}

func TestFromAnEmptyDatabaseToEvents(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.exec("DROP TABLE domain_event")
		s.createTable("orders", "(id INT PRIMARY KEY, data TEXT)")
		file := s.save("x", "") + ".yaml"
		sql, _, _ := strings.Cut(s.initialize(1, file), "error:")
		s.createTable("domain_event", strings.TrimPrefix(sql, "CREATE TABLE domain_event"))
		s.exec(`INSERT INTO domain_event (event_type, aggregate_id, payload) VALUES ('order.created', 'A-17', '{"n": 1}')`)

		contains(s.T, s.initialize(0, file), "Wrote", "domain_event", "$DB_PASSWORD")
		contains(s.T, s.initialize(1, file), "is there already")
		written, err := os.ReadFile(file)
		check(s.T, err)
		equal(s.T, "the file has the password", strings.Contains(string(written), password), false)
		s.verbatim, s.cdc.Env = string(written), []string{"DB_PASSWORD=" + password}
		contains(s.T, s.command(0, "preview"), "A-17", `"payload":{"n": 1}}`)
		s.start()
		equal(s.T, "the key", string(s.take(s.topic(), 1)[0].Key), "A-17")
	})
}

func TestInitProposesAKeyAZoneAndAPattern(t *testing.T) {
	onEach(t, func(s *scenario) {
		for _, shard := range []string{"00", "01", "01_old"} {
			s.createTable("outbox_"+shard, s.fill("(id BIGINT PRIMARY KEY, type TEXT, body TEXT, created_at <TIMESTAMP|DATETIME>)", 0))
		}
		s.exec(`INSERT INTO outbox_01 VALUES (1, 'order.paid', '{"user_id": 1, "order_id": 7, "valid": 1}', LOCALTIMESTAMP + INTERVAL '8' HOUR),
			(2, 'order.shipped', '{"user_id": 2, "order_id": 7, "valid": 2}', '2020-01-01')`)
		contains(s.T, s.initialize(0, "-"), ".outbox_[0-9][0-9]", ".outbox_01_old", "key: body.order_id", "+08:00")
	})
}

func TestPreviewNeedsNeitherKafkaNorTheLog(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.revokeLog()
		s.brokers, s.tables = []string{s.address}, `{name: domain_event, when: "payload.n != 2", headers: [id], routes: [{topic: copy}]}`
		s.insert(1, 3)
		lines := strings.Split(s.command(0, "preview", "--json", "-n", "2"), "\n")
		equal(s.T, "the lines", len(lines), 3)
		contains(s.T, lines[0], `"topic":"copy"`, `"id":"3"`, `\"n\": 3`)
		contains(s.T, lines[1], `"records":[]`)
		s.exec(`INSERT INTO domain_event (payload) VALUES ('{"n": 4}')`)
		contains(s.T, s.command(1, "preview"), "dead letter: the event_type is missing", "filtered out", "key     domain_event")
	})
}

func TestRoutesAndFormatsReachTheBroker(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.createOutbox("state")
	s.tables = s.fill(`{name: domain_event, format: cloudevents, routes: [{when: "payload.n >= 2", topic: ~.review, tags: large}]},
		{name: state, topic: ~.state, format: raw, tombstones: true}`, 0)
	s.start()
	s.insert(1, 2)
	s.exec(`INSERT INTO state (event_type, payload) VALUES ('set', '299.00'), ('unset', NULL)`)
	state := s.take(s.name+".state", 2)
	equal(t, "the values", fmt.Sprintf("%s %t", state[0].Value, state[1].Value == nil), "299.00 true")
	copied, original := s.take(s.name+".review", 1)[0], s.take(s.topic(), 2)[1]
	equal(t, "the copy", fmt.Sprintf("%s %s", copied.Headers, copied.Value), fmt.Sprintf("%s %s", original.Headers, original.Value))
	contains(t, string(copied.Value), `{"specversion":"1.0",`, `"tags":"large","data":{"n": 2,`)
}

const atMostTwo = `{"properties": {"n": {"maximum": 2}}}`

func TestDeadLettersAreRetriedAndDiscarded(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"exactly-once", "at-least-once"} {
		t.Run(delivery, func(t *testing.T) {
			t.Parallel()
			s := newScenario(t, sharedMySQL(t))
			s.sink, s.top = ", delivery: "+delivery, "schemas: {dir: schemas}"
			s.tables = `{name: domain_event, columns: {event_id: "e{id}"}}`
			s.save("schemas/order.created/1.0.json", atMostTwo)
			s.start()
			s.insert(1, 5)
			s.exec(`INSERT INTO domain_event (id, event_type, payload) VALUES (99, CONCAT('large', CHAR(27)), JSON_OBJECT('n', 99, 'x', REPEAT('é', 1500000)))`)
			s.wantPublished(span(1, 2))

			contains(t, s.command(0, "dlq", "list"), "e3 ", "e99 ", s.name+".domain_event", "binlog.", "at /n: maximum")
			contains(t, s.command(0, "dlq", "show", "e3"), `{"n": 3, "key": "k3"}`, "published_at  (null)")
			contains(t, s.command(0, "dlq", "show", "e99"), `large\x1b`, strings.Repeat("é", 1500000))
			contains(t, s.command(1, "dlq", "retry", "e4", "nope"), "e4: still invalid", `no dead letter "nope"`)
			contains(t, s.answering("n\n", 1, "dlq", "discard", "e4"), "discard 1 dead letter for good", "nothing was changed")
			s.answering("y\n", 0, "dlq", "discard", "e4")

			s.save("schemas/order.created/1.0.json", "{}")
			contains(t, s.command(1, "dlq", "retry", "--all"), "e3: published to "+s.topic(), "e5: published", "e99: still invalid: the record takes")
			s.command(1, "dlq", "retry", "e3")
			records := s.published()
			equal(t, "the events", spans(numbers(records)), "1-3 5")
			equal(t, "the late ones", header(records[1], "redelivered")+"/"+header(records[2], "redelivered"), "/true")
			equal(t, "the letters left", strings.Count(s.command(0, "dlq", "list", "--json"), "\n"), 1)

			s.command(0, "dlq", "discard", "--all", "--yes")
			contains(t, s.command(0, "dlq", "list"), "No dead letters.")
			for _, r := range s.records(s.name + ".dead-letters") {
				equal(t, "what the topic still holds", string(r.Value), "")
			}
			equal(t, "the owner was disturbed", strings.Contains(s.logged(), "standing by"), false)
		})
	}
}

func TestOnInvalidStopHaltsBeforeTheRow(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.source, s.top = ", on_invalid: stop", "schemas: {dir: schemas}"
		s.save("schemas/order.created/1.json", atMostTwo)
		s.start()
		s.insert(1, 4)
		s.wantStop("has an invalid row at", "at /n: maximum", "on_invalid: dead-letter")
		s.take(s.topic(), 2)
		s.save("schemas/order.created/1.json", "true")
		s.start()
		s.wantPublished(span(1, 4))
	})
}

func TestARegistrysOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	registry := srfake.New()
	defer registry.Close()
	registry.SeedSchema("order.created", 1, 1, sr.Schema{Type: sr.TypeJSON, Schema: atMostTwo})
	registry.SeedSchema("order.created", 2, 2, sr.Schema{Type: sr.TypeJSON, Schema: `{"properties": {"N": {}, "n": {}}}`})
	var back atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := !back.Load()
		if down {
			w.WriteHeader(http.StatusBadGateway)
		}
		return down
	})
	s := newScenario(t, sharedPostgres(t))
	s.top = fmt.Sprintf("schemas: {registry: %q}", strings.Replace(registry.URL(), "//", "//key:"+password+"@", 1))
	contains(t, s.command(1, "check"), "answers 502")
	s.start()
	s.insert(1, 3)
	s.awaitLog("answers 502")
	back.Store(true)
	s.wantPublished(span(1, 2))
	equal(t, "the dead letters", len(s.deadLetters()), 1)
	contains(t, s.command(1, "schema", "check"), "order.created 2, payload.n: its maximum is looser", "payload.N: the name is not snake_case", "2 problems in 2 schemas.")
}

func TestShardsComeAndGo(t *testing.T) {
	onBoth(t, func(s *scenario) {
		create := func(shard string) {
			s.exec("CREATE TABLE new_" + shard + s.fill(" (id <SERIAL|INT AUTO_INCREMENT> PRIMARY KEY, event_type TEXT, payload <JSONB|JSON>)", 0))
			if s.postgres {
				s.exec("ALTER TABLE new_" + shard + " OWNER TO " + s.name)
			}
		}
		reveal := func(shard string) { s.exec("ALTER TABLE new_" + shard + " RENAME TO " + shard) }
		create("task_0")
		reveal("task_0")
		s.exec(s.insertSQL("task_0", 100, 100))
		s.tables, s.source = `{name: "TASK_*", columns: {key: "'domain_event'"}}, {name: domain_event}`, ", start: now"
		s.start()
		s.exec(s.insertSQL("task_0", 1, 1))
		s.catchUp()

		create("task_1")
		s.exec(s.insertSQL("new_task_1", 2, 3))
		reveal("task_1")
		s.awaitLog("publishing the rows already in the table")
		s.exec(s.insertSQL("task_1", 4, 4))
		s.wantPublished(span(1, 4))
		contains(s.T, s.command(0, "check"), "task_0, and 1 other shard")

		s.stop()
		s.exec(s.insertSQL("task_0", 5, 6) + "; DROP TABLE task_0")
		s.start()
		s.exec(s.insertSQL("task_1", 7, 7))
		s.wantPublished(span(1, 7))

		create("task_2")
		reveal("task_2")
		s.exec(s.insertSQL("task_1", 8, 8) + "; DROP TABLE task_1")
		s.eventually("the checkpoint to follow only the new shard", func() bool {
			shown := s.command(0, "checkpoint", "show")
			return strings.Contains(shown, "task_2") && !strings.Contains(shown, "task_1")
		})
		s.wantPublished(span(1, 8))
		equal(s.T, "the first shard is remembered", strings.Contains(s.command(0, "checkpoint", "show", "--json"), "task_0"), false)

		s.stop() // and a key moves on to the next shard while its last events are still in the log
		create("task_3")
		s.exec(s.insertSQL("task_2", 9, 10) + ";" + s.insertSQL("new_task_3", 11, 12))
		reveal("task_3")
		s.start()
		s.awaitLog("read the rows already in the table")
		s.wantPublished(span(1, 12))
	})
}

func TestTheOnlyShardIsReplaced(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.createOutbox("task_1")
		s.tables = `{name: "task_*", columns: {key: "'k'"}}`
		s.start()
		s.stop()
		s.createOutbox("task_2")
		s.exec(s.insertSQL("task_1", 1, 2) + "; DROP TABLE task_1; " + s.insertSQL("task_2", 3, 4))
		s.start()
		equal(s.T, "the events", spans(numbers(s.take(s.topic(), 4))), "1-4")
	})
}

func TestLogMessages(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	emit := func(transactional bool, prefix string, first, last int) string {
		return fmt.Sprintf(`SELECT count(pg_logical_emit_message(%t, '%s', json_build_object('id', 'e' || n, 'eventType', 't',
			'aggregateId', 'domain_event', 'payload', json_build_object('n', n))::text)) FROM generate_series(%d, %d) n;`, transactional, prefix, first, last)
	}
	s.tables = asFlow(t, documentedRecipes(t)["No table: PostgreSQL's log messages"])
	s.start()
	s.exec(emit(true, "outbox", 1, 1))
	s.take(s.topic(), 1)
	s.stop()

	s.tables += ", {name: domain_event}"
	s.start()
	s.exec("BEGIN;" + emit(true, "outbox", 900, 900) + emit(false, "outbox", 901, 901) + "ROLLBACK")
	s.exec("BEGIN;" + s.insertSQL("domain_event", 2, 2) + ";" + emit(true, "other", 902, 902) + emit(true, "outbox", 3, 60_000) +
		"SELECT pg_logical_emit_message(true, 'outbox', 'not JSON');" + s.insertSQL("domain_event", 60_001, 60_001) + "; COMMIT")
	s.awaitLog("not transactional")
	s.await(s.topic(), func(r *kgo.Record) bool { return header(r, "event_id") == "e100" })
	s.cdc.Kill() // most likely within the transaction
	s.start()
	s.wantPublished(span(1, 60_001))
	letters := s.deadLetters()
	equal(t, "the dead letter", fmt.Sprint(len(letters), letters[0].Table), "1pg_logical.outbox")
	contains(t, s.command(1, "dlq", "retry", "--all"), "still invalid: column content does not hold JSON")
}
