package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/cdc/cdc/internal/testenv"
)

// closedAddress returns a loopback address that refuses connections.
func closedAddress(t *testing.T) string {
	proxy, err := testenv.StartProxy(sharedPostgres(t).Addr())
	check(t, err)
	t.Cleanup(func() { _ = proxy.Close() })
	proxy.Down()
	return proxy.Addr()
}

func TestCheckChangesNothing(t *testing.T) {
	onBoth(t, func(s *scenario) {
		contains(s.T, s.command(0, "check"), s.name+": ready", "column event_type", "No problems.")
		topics, err := s.admin().ListTopics(s.Context())
		check(s.T, err)
		for _, topic := range topics.Names() {
			equal(s.T, topic+" was created by check", strings.HasPrefix(topic, s.name+"."), false)
		}
		if s.postgres {
			equal(s.T, "publications", s.value("SELECT count(*) FROM pg_publication"), "0")
			equal(s.T, "slots", s.value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"), "0")
		}

		s.start()
		contains(s.T, s.command(0, "check"), "No problems.")
		s.catchUp()
		equal(s.T, "the running source was disturbed", strings.Contains(s.logged(), "retrying"), false)
	})
}

func TestCheckListsEveryProblem(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.createTable("bare", "(id BIGINT, body TEXT)")
		s.exec("INSERT INTO domain_event (event_type, created_at) VALUES ('a', now() + INTERVAL '8' HOUR)")
		s.tables = "{name: domain_events}, {name: bare, columns: {key: bodi.x}}, {name: domain_event}"
		s.brokers = []string{closedAddress(s.T)}
		contains(s.T, s.command(1, "check"), "4 problems.",
			"has no table domain_events", "the nearest is "+s.pick("public", s.name)+".domain_event",
			"no column holds the event_type", "the nearest is body",
			"Kafka cannot be reached at "+s.brokers[0], "sink.kafka.brokers",
			"lies 8h0m0s in the future", "time_zone")

		var reports []struct{ Problems []struct{ Cause, Fix string } }
		check(s.T, json.Unmarshal([]byte(s.command(1, "check", "--json")), &reports))
		equal(s.T, "the number of problems", len(reports[0].Problems), 4)
		for _, p := range reports[0].Problems {
			equal(s.T, p.Cause+" has a fix", p.Fix != "", true)
		}
	})
}

func TestWrongPassword(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.exec(fmt.Sprintf(s.pick("ALTER ROLE %s PASSWORD 'other'", "ALTER USER %s IDENTIFIED BY 'other'"), s.name))
		contains(s.T, s.command(1, "check"), "refused", "password_file", "1 problem.")
		s.launch()
		s.wantStop("refused", "password_file")
	})
}

func TestUnreachableBrokerIsReportedOnceAndWaitedFor(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	proxy, err := testenv.StartProxy(s.kafka.Brokers()[0])
	check(t, err)
	t.Cleanup(func() { _ = proxy.Close() })
	proxy.Down()
	s.brokers = []string{proxy.Addr()}
	s.insert(1, 2)
	s.launch()
	s.eventually("several attempts", func() bool {
		_, metrics, _ := s.cdc.Get(s.Context(), "/metrics")
		_, count, _ := strings.Cut(metrics, fmt.Sprintf("cdc_retries_total{source=%q} ", s.name))
		return count >= "3"
	})
	check(t, proxy.Heal())
	s.wantPublished(span(1, 2))
	equal(t, "how often it was logged", strings.Count(s.logged(), "Kafka cannot be reached"), 1)
}

func TestStatusAgreesWithReadiness(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.start()
	contains(t, s.command(0, "status"), "streaming")
}

func TestTail(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.tables = `{name: domain_event, topic: "{source_name}.{event_type}", columns: {key: payload.key}}`
	s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('paid', '{"key": "a\u001b[2J"}'), (NULL, '{}')`)
	s.start()
	r := s.take(s.name+".paid", 1)[0]

	contains(t, s.command(0, "tail", "--from-beginning", "-n", "1"), s.name+`.paid  a\x1b[2J  `+string(r.Value)+"\n")
	contains(t, s.command(0, "tail", "--from-beginning", "-n", "1", "--dead-letters"), "event_type is missing")
	var line struct {
		Key, Value string
		Headers    map[string]string
	}
	check(t, json.NewDecoder(strings.NewReader(s.command(0, "tail", "--from-beginning", "-n", "1", "--json"))).Decode(&line))
	equal(t, "the record", line.Key+line.Value+line.Headers["event_type"], string(r.Key)+string(r.Value)+"paid")

	stop := s.keepWriting("domain_event", 1)
	contains(t, s.command(0, "tail", "-n", "1"), s.name+".order.created  k")
	stop()
}

func TestLostCheckpointStopsTheSource(t *testing.T) {
	for name, lose := range map[string]func(*scenario, string){
		"records deleted": func(s *scenario, topic string) {
			setPolicy := func(policy string) {
				_, err := s.admin().AlterTopicConfigs(s.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, topic)
				check(s.T, err)
			}
			setPolicy("delete")
			s.eventually("the records to be deleted", func() bool {
				var end kadm.Offsets
				end.AddOffset(topic, 0, -1, -1)
				deleted, err := s.admin().DeleteRecords(s.Context(), end)
				return err == nil && deleted.Error() == nil
			})
			setPolicy("compact")
		},
		"topic deleted": func(s *scenario, topic string) {
			_, err := s.admin().DeleteTopic(s.Context(), topic)
			check(s.T, err)
			s.eventually("the topic to be gone", func() bool {
				topics, err := s.admin().ListTopics(s.Context())
				return err == nil && !topics.Has(topic)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(s *scenario) {
				s.start()
				s.insert(1, 2)
				s.catchUp()
				s.stop()
				s.exec("UPDATE domain_event SET published_at = now()")
				s.insert(3, 4)
				lose(s, s.name+".checkpoints")
				for range 2 { // the first attempt must not wipe out the signs
					s.launch()
					s.wantStop("checkpoint was deleted", "cdc checkpoint reset "+s.name)
				}
				s.eventually("the reset to succeed", func() bool { // the broker takes a moment over the policy
					result, err := s.cdc.Command(s.Context(), "", "checkpoint", "reset", s.name, "--from", "rows", "--yes")
					return err == nil && result.Status == 0
				})
				s.start()
				s.insert(5, 6)
				s.wantPublished(span(1, 6))
			})
		})
	}
}

func TestResetAsksFirst(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.start()
		s.stop()
		s.insert(1, 2)
		at := s.position()
		contains(s.T, s.command(1, "checkpoint", "reset", s.name, "--from", "now"), "discard the checkpoint at "+at, "skip every event", "--yes")
		contains(s.T, s.answering("n\n", 1, "remove", s.name), "nothing was changed")
		contains(s.T, s.command(1, "checkpoint", "reset", s.name, "--from", "yesterday", "--yes"), "is not a position")
		equal(s.T, "the position", s.position(), at)

		s.answering("y\n", 0, "checkpoint", "reset", s.name, "--from", "now")
		s.insert(3, 4) // "now" is the time of the command, not of the next start
		s.start()
		s.wantPublished(span(3, 4))
	})
}

func TestResetOfARunningSource(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.insert(1, 3)
		s.start()
		s.take(s.topic(), 3)
		s.reset("rows")
		records := s.take(s.topic(), 6)
		equal(s.T, "the events", spans(numbers(records)), "1-3 1-3")
		equal(s.T, "the repeat", string(records[3].Value), string(records[0].Value))
	})
}

func TestRemovedSourceStaysStopped(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.start()
		s.command(0, "remove", s.name, "--yes")
		s.wantStop("was removed")
		if s.postgres {
			equal(s.T, "publications", s.value("SELECT count(*) FROM pg_publication"), "0")
			equal(s.T, "slots", s.value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"), "0")
		}
		s.launch()
		s.wantStop("was removed")
		contains(s.T, s.command(0, "checkpoint", "show"), "removed")

		s.reset("now")
		s.start()
		s.insert(1, 2)
		s.wantPublished(span(1, 2))
	})
}

func TestNamesakeOnAnotherDatabaseDoesNotFenceTheOwner(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.start()
		for _, server := range []databaseServer{sharedPostgres(s.T), sharedMySQL(s.T)} {
			other := newScenario(s.T, server)
			check(s.T, other.cdc.Configure(strings.Replace(other.config(), "name: "+other.name, "name: "+s.name, 1)))
			check(s.T, other.cdc.Launch())
			other.wantStop("the checkpoint of "+s.name+" belongs to", "a name of its own")
		}
		s.catchUp()
		equal(s.T, "the owner was disturbed", strings.Contains(s.logged(), "retrying"), false)
	})
}

func TestResetToAPositionKeepsAnUnfinishedBackfill(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.tables, s.sink = `{name: domain_event, topic: "{source_name}.{event_type}"}`, ", topics: {create: false}"
		s.createTopic(s.name+".checkpoints", map[string]*string{"cleanup.policy": new("compact")})
		s.createTopic(s.name+".dead-letters", map[string]*string{"retention.ms": new("-1")})
		s.insert(1, 3)
		s.launch()
		s.wantStop("does not exist")
		s.reset(s.position())
		s.sink = ""
		s.start()
		equal(s.T, "the events", spans(numbers(s.take(s.name+".order.created", 3))), "1-3")
	})
}

func TestAnotherClusterTakesOverAndTheFirstStandsBy(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.start()
		second := s.newCDC()
		check(s.T, second.Start(s.patient()))
		s.insert(1, 10)
		s.awaitLog("standing by")
		s.wantPublished(span(1, 10))
		second.Kill()
		s.insert(11, 20)
		s.wantPublished(span(1, 20))
	})
}

func TestRenamedTableIsNotPublishedAgain(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.start()
	s.insert(1, 2)
	s.catchUp()
	s.stop()
	s.insert(3, 4)
	s.exec("ALTER TABLE domain_event RENAME TO renamed")
	s.tables = "{name: renamed, columns: {key: event_type}}"
	s.launch()
	s.wantStop("was public.domain_event", "cdc checkpoint reset "+s.name+" --from "+s.position())
	s.reset(s.position())
	s.start()
	equal(t, "the events", spans(slices.Sorted(slices.Values(numbers(s.take(s.topic(), 5))))), "0-4")
}
