package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/testenv"
)

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

func TestLeavingDebezium(t *testing.T) {
	t.Parallel()
	worker := own(t, testenv.StartDebezium, testenv.DebeziumOptions{Brokers: sharedKafka(t).Brokers(), JVM: []string{"-XX:TieredStopAtLevel=1"}})
	for name, settings := range map[string]map[string]string{
		"strings": {"transforms.outbox.table.fields.additional.placement": "type:header:eventType,attempt:header"},
		"json":    {"key.converter": jsonConverter, "value.converter": jsonConverter},
		"json without schemas": {
			"key.converter": jsonConverter, "value.converter": jsonConverter, "key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false",
			"transforms.outbox.route.tombstone.on.empty.payload": "true", "transforms.outbox.table.field.event.key": "attempt",
			"transforms.outbox.table.field.event.payload": "note",
		},
	} {
		t.Run("same records with "+name, func(t *testing.T) {
			onEach(t, func(s *scenario) { s.compareWithDebezium(worker, settings) })
		})
	}
	t.Run("switch under load", func(t *testing.T) {
		onBoth(t, func(s *scenario) { s.switchFromDebezium(worker) })
	})
}

var serverIDs atomic.Int32

// connect creates Debezium's table and a connector, and returns the arguments that import it once it is flowing.
func (s *scenario) connect(worker *testenv.Debezium, more map[string]string) (importArgs []string) {
	s.createTable("outbox", s.fill(`(id <UUID|CHAR(36)> PRIMARY KEY DEFAULT <gen_random_uuid()|(UUID())>, aggregatetype VARCHAR(255) NOT NULL,
		aggregateid VARCHAR(255) NOT NULL, type VARCHAR(255), payload <JSONB|JSON>, note TEXT, attempt INT)`, 0))
	host, port, _ := net.SplitHostPort(s.address)
	config := map[string]string{
		"connector.class":   s.fill("io.debezium.connector.<postgresql.Postgres|mysql.MySql>Connector", 0),
		"database.hostname": host, "database.port": port, "database.user": s.name, "database.password": password,
		"table.include.list": s.fill(`<public|~>\.out.*`, 0), "topic.prefix": s.name, "extended.headers.enabled": "false", "poll.interval.ms": "10",
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.route.topic.replacement": s.name + ".${routedByValue}",
	}
	if s.postgres {
		maps.Copy(config, map[string]string{"database.dbname": s.name, "plugin.name": "pgoutput", "slot.name": "dbz_" + s.name, "publication.autocreate.mode": "filtered"})
	} else {
		maps.Copy(config, map[string]string{
			"database.include.list": s.name, "database.server.id": fmt.Sprint(7000 + serverIDs.Add(1)), "include.schema.changes": "false", "snapshot.locking.mode": "none",
			"schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory", "schema.history.internal.file.filename": worker.Path(s.name),
			"schema.history.internal.store.only.captured.tables.ddl": "true",
		})
	}
	maps.Copy(config, more)
	created, err := s.admin().CreateTopics(s.Context(), 6, 1, nil, s.name+".Order", s.name+".Probe")
	check(s.T, errors.Join(err, created.Error()))
	check(s.T, worker.Call(s.patient(), http.MethodPut, "/connectors/"+s.name+"/config", config))
	s.Cleanup(func() { _ = worker.Call(context.Background(), http.MethodDelete, "/connectors/"+s.name, nil) })
	s.Cleanup(func() {
		if log := worker.Log(); s.Failed() && strings.Contains(log, "ERROR") {
			s.Logf("Debezium's last error:\n%.3000s", log[strings.LastIndex(log, "ERROR"):])
		}
	})
	// The first may be read by the snapshot, and the second is not.
	for n := range 2 {
		s.exec(`INSERT INTO outbox (aggregatetype, aggregateid, attempt) VALUES ('Probe', '', 0)`)
		seen := 0
		s.await(s.name+".Probe", func(*kgo.Record) bool { seen++; return seen > n })
	}

	file, err := json.MarshalIndent(map[string]any{"name": s.name, "config": config}, "", "  ")
	check(s.T, err)
	return []string{"import", "debezium", s.save("connector.json", string(file)), "--worker", worker.Path("worker.properties")}
}

// compareWithDebezium has cdc publish the same rows beside the connector, into the same topic.
func (s *scenario) compareWithDebezium(worker *testenv.Debezium, settings map[string]string) {
	args := s.connect(worker, settings)
	const rows = 5
	s.exec(s.fill(`INSERT INTO outbox (aggregatetype, aggregateid, type, payload, note, attempt) VALUES
		('Order', '42', 'OrderPlaced', '{"total": 299.5, "big": 12345678901234567, "lines": [], "none": null, "a": {"b": [true, " é😀 "]}}', 'plain', 1),
		('Order', 'é "quoted" / <\|\\>', NULL, '"<\"|\\">"', CONCAT('tab', <CHR(9), CHR(31)|CHAR(9, 31 USING utf8mb4)>, '/é'), 2),
		('Order', '', 'Empty', NULL, NULL, NULL), ('Order', 'k4', 'Blank', '[]', ' ', -4), ('Order', 'k5', 'Null', 'null', '', 5)`, 0))
	s.take(s.name+".Order", rows)
	check(s.T, worker.Call(s.patient(), http.MethodPut, "/connectors/"+s.name+"/stop", nil))

	check(s.T, s.cdc.Configure(s.config()))
	result, err := s.cdc.Command(s.patient(), "", args...)
	check(s.T, err)
	contains(s.T, result.Stderr, "not needed: ", "Nothing was changed")
	s.verbatim = strings.Replace(strings.Replace(result.Stdout, "slot: dbz_", "slot: own_", 1), "    tables:", "    start: existing\n    tables:", 1)
	s.cdc.Env = []string{"DB_PASSWORD=" + password}
	s.start()

	var spelled []string
	for _, r := range s.take(s.name+".Order", 2*rows) {
		text := fmt.Appendf(nil, "partition %d key %q value %q (null: %t)", r.Partition, r.Key, r.Value, r.Value == nil)
		for _, h := range r.Headers {
			text = fmt.Appendf(text, " %s=%q (null: %t)", h.Key, h.Value, h.Value == nil)
		}
		spelled = append(spelled, string(text))
	}
	slices.Sort(spelled)
	if len(slices.Compact(slices.Clone(spelled))) != rows {
		s.Errorf("want each record twice, under:\n%s\ngot:\n%s", s.verbatim, strings.Join(spelled, "\n"))
	}
}

func (s *scenario) switchFromDebezium(worker *testenv.Debezium) {
	file := s.save("x", "") + ".yaml"
	args := append(s.connect(worker, nil), "--connect", "http://"+worker.Addr(), "--yes", "-c", file)

	// Two writers, whose transactions of three rows overlap. Each has a key of its own.
	var writers errgroup.Group
	var stop atomic.Bool
	written := make([]int, 2)
	for w := range written {
		db := s.open(s.server, s.name)
		writers.Go(func() error {
			for n := &written[w]; !stop.Load() && s.Context().Err() == nil; *n += 3 {
				insert := `INSERT INTO outbox (aggregatetype, aggregateid, payload) VALUES ('Order', '%d', '%d');`
				sql := fmt.Sprintf("BEGIN;"+insert+"SELECT "+s.pick("pg_sleep", "SLEEP")+"(0.01);"+insert+insert+"COMMIT", w, *n+1, w, *n+2, w, *n+3)
				if _, err := db.ExecContext(s.Context(), sql); err != nil {
					return err
				}
			}
			return nil
		})
	}
	passes := func(n int64) func(*kgo.Record) bool {
		return func(r *kgo.Record) bool { return gjson.ParseBytes(r.Value).Int() > n }
	}
	s.await(s.name+".Order", passes(100))
	contains(s.T, s.command(1, args...), "is RUNNING", "/stop")
	check(s.T, worker.Call(s.patient(), http.MethodPut, "/connectors/"+s.name+"/stop", nil))
	s.command(0, args...) // at once, as in the manual
	byDebezium := len(s.records(s.name + ".Order"))
	config, err := os.ReadFile(file)
	check(s.T, err)
	s.verbatim, s.cdc.Env = string(config), []string{"DB_PASSWORD=" + password}
	s.start()
	stop.Store(true)
	check(s.T, writers.Wait())
	s.exec(`INSERT INTO outbox (aggregatetype, aggregateid, payload) VALUES ('Probe', 'last', '1000000')`)
	s.await(s.name+".Probe", passes(999_999))

	got, records := make([][]int, 2), s.records(s.name+".Order")
	for _, r := range records {
		w := gjson.ParseBytes(r.Key).Int()
		got[w] = append(got[w], int(gjson.ParseBytes(r.Value).Int()))
	}
	for w := range got {
		equal(s.T, "the first sight of a key's events", spans(firstSight(got[w])), spans(span(1, written[w])))
	}
	if repeats := len(records) - written[0] - written[1]; repeats > 3 || len(records) == byDebezium {
		s.Errorf("%d repeats, and %d of %d records are Debezium's", repeats, byDebezium, len(records))
	}
}
