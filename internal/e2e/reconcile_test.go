package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/sdk/consumer"
	"github.com/cdc/cdc/sdk/event"
)

const namedIDs = `{name: domain_event, columns: {event_id: "e{payload.n}"}`

// reconcile returns the differences, sorted, and the last line's summary.
func (s *scenario) reconcile(status int, flags ...string) (differences, summary string) {
	s.Helper()
	var all []string
	for line := range strings.Lines(s.command(status, append([]string{"reconcile", "--json"}, flags...)...)) {
		var d struct{ ID, Kind, Receiver string }
		if err := json.Unmarshal([]byte(line), &d); err != nil {
			s.Fatalf("%v: %s", err, line)
		}
		if summary = line; d.ID != "" {
			all = append(all, strings.TrimSpace(d.ID+" "+d.Kind+" "+d.Receiver))
		}
	}
	slices.Sort(all)
	return strings.Join(all, ", "), summary
}

func (s *scenario) wantDifferences(want string, summaryHas ...string) {
	s.Helper()
	got, summary := s.reconcile(min(len(want), 1))
	equal(s.T, "the differences", got, want)
	contains(s.T, summary, summaryHas...)
}

// lose writes events that the source will never see.
func (s *scenario) lose(first, last int) {
	s.stop()
	s.insert(first, last)
	s.reset("now")
}

func (s *scenario) hasN(n int) string {
	return fmt.Sprintf(s.pick("payload->>'n' = '%d'", "payload->'$.n' = %d"), n)
}

func (s *scenario) grantSelect(table string) {
	if s.postgres {
		s.exec("GRANT SELECT ON " + table + " TO " + s.name)
	}
}

func TestReconcileFindsEachDifferenceAndNothingElse(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.tables = namedIDs + `, when: "payload.n != 9"}`
		s.start()
		s.insert(1, 10)
		s.exec(`INSERT INTO domain_event (event_type, payload) VALUES (NULL, '{"n": 11}')`)
		records := s.take(s.topic(), 9)
		s.eventually("the dead letter", func() bool { return len(s.records(s.name+".dead-letters")) == 1 })
		s.lose(12, 13)
		s.exec(`UPDATE domain_event SET created_at = '2020-01-01' WHERE ` + s.hasN(13) + `; UPDATE domain_event SET payload = '{"n": 4}' WHERE id = 4`)
		s.produce(&kgo.Record{Topic: s.topic(), Key: records[1].Key, Value: records[1].Value, Headers: records[1].Headers})
		s.insert(14, 16)
		s.exec(`UPDATE domain_event SET created_at = created_at - INTERVAL '20' HOUR WHERE ` + s.hasN(15)) // old, and yet in flight

		s.wantDifferences("e11 dead-lettered, e12 unpublished, e2 repeated, e4 other-payload", `"in_flight":3`, `"filtered_out":1`)
		older, _ := s.reconcile(1, "--since", "2019-12-31")
		contains(s.T, older, "e12 unpublished, e13 unpublished, e2")
		contains(s.T, s.command(2, "reconcile", "--since", "01/02/2020"), "the year first")

		s.start()
		s.take(s.topic(), 13)
		contains(s.T, s.command(1, "reconcile", "--resend"), "Resent: 1 of 1")
		resent := s.take(s.topic(), 14)[13]
		equal(s.T, "the resent record", header(resent, "event_id")+" "+header(resent, "redelivered"), "e12 true")
		s.command(0, "dlq", "discard", "--all", "--yes")
		s.wantDifferences("e2 repeated, e4 other-payload")
	})
}

func TestReconcileWithReceivers(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.tables = namedIDs + "}"
		s.top = fmt.Sprintf("reconcile: {every: 1s}\nreceivers: [{name: %s, url: %q}, {name: java, url: %[2]q, table: inbox, columns: {event_id: ref}, types: order.created}]\n", s.name, s.url())
		s.createTable("inbox", "(ref CHAR(9))")
		c := s.newConsumer(s.db, consumer.Options{KeepEvents: true})
		consumer.Handle(c, consumer.Type("order.created"), func(ctx context.Context, tx *sql.Tx, e event.Event, p numbered) error {
			if p.N == 5 {
				return consumer.Permanent(errors.New("a bug"))
			}
			return note(ctx, tx, e, p)
		})
		s.start()
		stop := s.consume(c)
		s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('unwanted', '{"n": 0}')`)
		s.insert(1, 6)
		s.awaitEffects("1-4 6")
		stop()
		s.grantSelect("processed_event")
		s.insert(7, 7)
		s.take(s.topic(), 8)
		s.exec(`INSERT INTO inbox VALUES ('e1'), ('e2'), ('e3'), ('e3'), ('e4'), ('e5'), ('e7'); DELETE FROM processed_event WHERE event_id IN ('e1', 'e2');
			DELETE FROM domain_event WHERE ` + s.hasN(2) + `; UPDATE processed_event SET event = REPLACE(event, 'k4', 'k5')`)
		s.wantDifferences(strings.ReplaceAll("e1 unprocessed GO, e2 unprocessed GO, e3 repeated java, e4 other-payload GO, e5 dead-lettered GO, e6 unprocessed java", "GO", s.name), `"in_flight":1`)
		s.eventually("the metric", func() bool {
			_, metrics, _ := s.cdc.Get(s.Context(), "/metrics")
			return strings.Contains(metrics, fmt.Sprintf(`cdc_reconcile_differences{kind="unprocessed",source=%q} 3`, s.name))
		})

		contains(s.T, s.command(0, "trace", "e6"), "domain_event", `"n": 6`, "to "+s.topic()+", partition ", s.name+": processed at 20", "java: unprocessed")
		contains(s.T, s.command(0, "trace", "e5"), s.name+": dead-lettered: a bug", "java: processed")
		contains(s.T, s.command(0, "trace", "e7"), s.name+": in flight")
		contains(s.T, s.command(0, "trace", "e0"), s.name+": not expected")
		contains(s.T, s.command(1, "trace", "' OR 1=1 --"), "no table, topic or dead letter has")

		contains(s.T, s.command(1, "reconcile", "--resend"), "Resent: 3 of 3") // one of them has no row any more
		s.exec("DELETE FROM effect")
		s.consume(c)
		s.awaitEffects("7 1-2")
		left, _ := s.reconcile(1)
		equal(s.T, "whether the resent events count as repeats", strings.Contains(left, "e1") || strings.Contains(left, "e2"), false)
	})
}

func TestANewHandlerGetsWhatItMissedInOrder(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.tables = `{name: domain_event, columns: {event_id: "e{payload.n}", key: "'one'"}}`
	s.top = fmt.Sprintf("receivers: [{name: %s, url: %q}]\n", s.name, s.url())
	s.start()
	s.insert(1, 2)
	s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('order.paid', '{"n": 3}')`)
	before := s.newConsumer(s.db, consumer.Options{})
	consumer.Handle(before, consumer.Type("order.paid"), note)
	stop := s.consume(before)
	s.awaitEffects("3")
	stop()
	s.grantSelect("processed_event")
	s.exec("DELETE FROM domain_event WHERE " + s.hasN(1))

	after := s.newConsumer(s.db, consumer.Options{})
	consumer.Handle(after, consumer.Type("order.created"), note)
	s.consume(after)
	s.eventually("the new subscription, although no event has come", func() bool {
		offsets, _ := s.admin().FetchOffsets(t.Context(), s.name)
		return strings.Contains(fmt.Sprint(offsets), "order.created")
	})
	contains(t, s.command(0, "reconcile", "--resend"), "Resent: 2 of 2")
	s.awaitEffects("3 1-2")

	s.lose(4, 4)
	contains(t, s.command(0, "trace", "e4"), s.name+": unknown")
}

func TestReconcileKnowsRetentionAndTablesWithoutATime(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.tables = `{name: domain_event, format: raw, omit_standard_headers: true, columns: {timestamp: none}}`
	s.start()
	s.insert(1, 3)
	s.take(s.topic(), 3)
	s.lose(4, 4)
	contains(t, s.command(1, "reconcile", "--since", "1s"), "1 unpublished, among 4 rows and 3 records")

	s.tables = namedIDs + `, topic: "{source_name}.other"}`
	s.exec("TRUNCATE domain_event")
	s.start()
	s.insert(1, 3)
	s.take(s.name+".other", 3)
	s.deleteRecords(s.name + ".other")
	s.insert(4, 4)
	s.exec(`INSERT INTO domain_event (event_type, payload, created_at) VALUES ('ahead', '{"n": 5}', now() + interval '3 days')`)
	s.take(s.name+".other", 2)
	s.lose(6, 6)
	s.wantDifferences("e1 unpublished, e2 unpublished, e3 unpublished, e6 unpublished") // a week has not passed
	_, err := s.admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.bytes", Value: new("1000000000")}}, s.name+".other")
	check(t, err)
	s.eventually("retention by size to explain them", func() bool {
		got, summary := s.reconcile(1)
		return got == "e6 unpublished" && strings.Contains(summary, `"past_retention":3`)
	})
	ahead, _ := s.reconcile(0, "--since", s.value("SELECT (current_date + 2)::text"))
	equal(t, "the differences of an event that was sent before the window", ahead, "")
}

func TestReconcileKnowsDiscardedRowsThatWereTooLarge(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.tables = namedIDs + "}"
	_, err := s.admin().CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("10000")}, s.topic())
	check(t, err)
	s.start()
	for n := 1; n <= 2; n++ { // discarding the second trims what tells of the first
		s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('large', jsonb_build_object('n', $1::int, 'text', repeat('x', 20000)))`, n)
		id := fmt.Sprint("e", n)
		s.eventually("the dead letter", func() bool { return strings.Contains(s.command(0, "dlq", "list"), id+" ") })
		s.wantDifferences(id + " dead-lettered")
		s.command(0, "dlq", "discard", id, "--yes")
	}
	s.wantDifferences("", `"filtered_out":2`)
}

func TestTraceFindsADerivedID(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.start()
		s.insert(1, 3)
		id := header(s.take(s.topic(), 3)[1], "event_id")
		contains(s.T, s.command(0, "trace", id), `"n": 2`, "offset ")
		contains(s.T, s.command(0, "trace", "2"), id, "offset ")
		s.lose(4, 4)
		lost, _ := s.reconcile(1)
		contains(s.T, s.command(0, "trace", strings.Fields(lost)[0]), `"n": 4`)
	})
}

func TestConsoleReconcilesAndTraces(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.tables, s.top = namedIDs+"}", fmt.Sprintf("receivers: [{name: grading, url: %q}]\n", s.url())
	s.createTable("processed_event", "(event_id TEXT, processed_at TIMESTAMPTZ DEFAULT now())")
	s.start()
	s.insert(1, 2)
	s.exec("INSERT INTO processed_event VALUES ('e1')")
	s.take(s.topic(), 2)
	b := s.browse("http://" + s.cdc.Addr() + "/#tab=reconcile")
	b.awaitText("comparison", "no comparison yet")
	b.evaluate("document.getElementById('compare').click()")
	b.awaitText("comparison", "1 unprocessed", "e2")
	b.evaluate("document.querySelector('#comparison button').click()")
	b.awaitText("story", "Written to public.domain_event", "Published to "+s.topic(), "grading: unprocessed")
	b.look("reconcile", "light", 1280)
	b.look("reconcile-phone", "dark", 375)
}
