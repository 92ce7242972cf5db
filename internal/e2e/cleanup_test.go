package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

const unmarkedRows = "SELECT COUNT(*) FROM domain_event WHERE published_at IS NULL"

// grantEditing lets the account mark and delete rows. On PostgreSQL it owns its tables.
func (s *scenario) grantEditing() {
	s.Helper()
	if !s.postgres {
		s.exec(s.fill("GRANT UPDATE, DELETE ON ~.* TO ~", 0))
	}
}

func (s *scenario) revokeLog() {
	s.Helper()
	s.exec(s.fill("<ALTER ROLE ~ NOREPLICATION|REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM ~>", 0))
}

func (s *scenario) awaitValue(sql, want string) {
	s.Helper()
	s.eventually(sql+" to give "+want, func() bool { return s.value(sql) == want })
}

// failEditing makes each statement that changes a row of domain_event fail, until the returned function is called.
func (s *scenario) failEditing() (heal func()) {
	s.exec(s.pick(
		`CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not now'; END $$;
		 CREATE TRIGGER refuse BEFORE UPDATE ON domain_event FOR EACH ROW EXECUTE FUNCTION refuse()`,
		`CREATE TRIGGER refuse BEFORE UPDATE ON domain_event FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not now'`))
	return func() { s.exec(s.pick("DROP TRIGGER refuse ON domain_event", "DROP TRIGGER refuse")) }
}

func TestCleanUpTouchesOnlyWhatIsDurable(t *testing.T) {
	t.Parallel()
	kafka := own(t, testenv.StartKafka, testenv.KafkaOptions{Proxied: true})
	s := newScenario(t, sharedPostgres(t))
	s.kafka, s.tables = kafka, `{name: domain_event, after_publish: delete, when: "!(payload.n == 2)"}`
	s.insert(1, 3)
	s.start()
	s.exec(`INSERT INTO domain_event (payload) VALUES ('{}')`)
	s.awaitValue("SELECT COUNT(*) FROM domain_event", "0")

	kafka.Node(0).Proxy.Down()
	s.insert(4, 30_000)
	s.awaitLog("Kafka cannot be reached")
	equal(t, "the rows left during the outage", s.value("SELECT COUNT(*) FROM domain_event"), "29997")
	check(t, kafka.Node(0).Proxy.Heal())
	s.wantPublished([]int{1}, span(3, 30_000))
	s.awaitValue("SELECT COUNT(*) FROM domain_event", "0")
}

func TestCleanUpGivesWayAndFinishesAfterACrash(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.grantEditing()
		s.tables = "{name: domain_event, after_publish: mark}"
		s.start()
		s.stop()
		s.insert(1, 3000)
		application := s.session()
		application("BEGIN")
		application("UPDATE domain_event SET event_type = 'x' WHERE id = 500")
		s.start()
		s.take(s.topic(), 3000)
		application("UPDATE domain_event SET event_type = 'x' WHERE id = 1") // the other order from cdc's, so a deadlock if that waited
		s.cdc.Kill()
		equal(s.T, "whether the locked row is unmarked", s.value(unmarkedRows+" AND id = 500"), "1")
		application("COMMIT")

		s.start()
		s.awaitValue(unmarkedRows, "0")
		s.wantPublished(span(1, 3000))
		s.stop()
		equal(s.T, "a clean stop leaves clean-up to do", strings.Contains(s.command(0, "checkpoint", "show", "--json"), "cleanups"), false)
	})
}

func TestCleanUpWaitsUntilACommitIsVisible(t *testing.T) {
	t.Parallel()
	s := newScenario(t, own(t, testenv.StartPostgres, testenv.PostgresOptions{
		Settings: map[string]string{"synchronous_standby_names": "absent", "synchronous_commit": "local"},
	}))
	s.tables = "{name: domain_event, after_publish: mark}"
	s.start()
	committed, waiter := make(chan error, 1), s.open(s.server, s.name)
	go func() {
		_, err := waiter.ExecContext(t.Context(), "SET synchronous_commit = on; "+s.insertSQL("domain_event", 1, 1))
		committed <- err
	}()
	s.take(s.topic(), 1)
	s.awaitValue("SELECT COUNT(*) FROM pg_stat_activity WHERE usename = '"+s.name+"' AND query ~ '^UPDATE|transactionid'", "1")
	s.exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	check(t, <-committed)
	s.awaitValue(unmarkedRows, "0")
}

func TestRetainPrunesMarkedRows(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.insert(1, 2500)
		s.exec("UPDATE domain_event SET published_at = now() - INTERVAL '49' HOUR")
		s.insert(2501, 2502)
		s.exec("UPDATE domain_event SET published_at = now() - INTERVAL '47' HOUR WHERE published_at IS NULL")
		s.insert(2503, 2503)
		s.tables = "{name: domain_event, after_publish: mark, retain: 2 days}"
		if !s.postgres {
			contains(s.T, s.command(1, "check"), "GRANT UPDATE ON", "GRANT DELETE ON")
		}
		s.grantEditing()
		s.start()
		s.awaitValue("SELECT CONCAT(COUNT(*), COUNT(published_at)) FROM domain_event", "33")
		s.wantPublished([]int{2503})
	})
}

func TestTablesThatCannotBeCleanedUp(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.createTable("keyless", "(id TEXT, type TEXT, payload JSON)")
	s.createTable("flagged", "(id TEXT PRIMARY KEY, type TEXT, payload JSON, published_at BOOL)")
	s.exec(s.fill("ALTER TABLE domain_event OWNER TO CURRENT_USER; GRANT SELECT ON domain_event TO ~", 0))
	s.createTable("stamped", "(id TEXT PRIMARY KEY, type TEXT, payload JSON, published_at TIMESTAMPTZ DEFAULT now())")
	s.createTable("parent", "(id TEXT PRIMARY KEY, type TEXT, payload JSON)")
	s.createTable("child", "() INHERITS (parent)")
	s.source = ", mode: poll"
	s.tables = "{name: keyless}, {name: flagged, retain: 1h}, {name: domain_event}, {name: stamped, after_publish: delete}, {name: parent, after_publish: delete}"
	contains(t, s.command(1, "check"), "stamped is NOT NULL or has a default", "child inherits from", "keyless has no primary key", "no published_at column", "only a flag", `GRANT SELECT, UPDATE ON "public"."domain_event"`)
}

// polling makes the scenario one whose log is out of reach.
func (s *scenario) polling() {
	s.revokeLog()
	s.grantEditing()
	s.source = ", mode: poll, poll_interval: 20ms"
}

func TestPollingSkipsNoLateCommit(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.polling()
		s.tables = `{name: domain_event, when: "payload.n != 0 || payload.n == null"}`
		index := regexp.MustCompile(`fix: (.*INDEX.*)`).FindStringSubmatch(s.command(0, "check"))
		s.exec(index[1])
		equal(s.T, "check still asks for an index", strings.Contains(s.command(0, "check"), "INDEX"), false)

		late := s.session()
		late("BEGIN")
		late(s.insertSQL("domain_event", 12_001, 12_001))
		s.insert(0, 12_000)
		s.exec(`INSERT INTO domain_event (payload) VALUES ('{}')`)
		s.start()
		s.wantPublished(span(1, 12_000))
		late("COMMIT")
		s.wantPublished(span(1, 12_001))
		equal(s.T, "the dead letters", len(s.deadLetters()), 1)
		s.awaitValue(unmarkedRows, "0")
		contains(s.T, s.command(0, "checkpoint", "show"), "poll")

		s.exec(`ALTER TABLE domain_event ADD note TEXT; INSERT INTO domain_event (payload, note) VALUES ('{}', 'whole')`)
		equal(s.T, "a column that came while it polled", string(s.deadLetters()[1].Row[5].Bytes()), "whole")
	})
}

func TestPollingRepeatsNothingAfterACrash(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.polling()
		s.insert(1, 10)
		heal := s.failEditing() // so that it ends between publishing and marking
		s.launch()
		s.wantStop("refuses what after_publish asks: not now")
		s.take(s.topic(), 10)
		heal()
		polled := s.source
		s.source = ""
		s.exec(s.fill("<ALTER ROLE ~ REPLICATION|GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ~>", 0))
		contains(s.T, s.command(1, "check"), "has yet to mark or delete")
		s.source = polled
		s.exec("ALTER TABLE domain_event ADD note VARCHAR(9) DEFAULT 'migrated'")
		// One of the keys comes to stand for a new event.
		s.exec(`DELETE FROM domain_event WHERE id = 3; INSERT INTO domain_event (id, event_type, payload) VALUES (3, 't', '{"n": 11}')`)
		s.start()
		s.wantPublished(span(1, 11))

		s.insert(12, 30_000)
		for _, n := range []int{100, 9000, 20_000} {
			s.await(s.topic(), func(r *kgo.Record) bool { return strings.Contains(string(r.Value), fmt.Sprintf(`"n": %d,`, n)) })
			s.cdc.Kill()
			s.launch()
		}
		rival := s.newCDC()
		check(s.T, rival.Launch())
		s.insert(30_001, 40_000)
		s.wantPublished(span(1, 40_000))
	})
}

func TestPollingStopsWhenAMarkDoesNotHold(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedMySQL(t))
	s.polling()
	s.exec("CREATE TRIGGER undo_it BEFORE UPDATE ON domain_event FOR EACH ROW SET NEW.published_at = NULL")
	s.insert(1, 1)
	for range 2 {
		s.launch()
		s.wantStop("still unpublished after cdc has marked it")
	}
	s.exec("DROP TRIGGER undo_it")
	s.start()
	s.wantPublished(span(1, 1))
}

func TestChangingTheMode(t *testing.T) {
	onBoth(t, func(s *scenario) {
		s.grantEditing()
		s.createTable("pairs", s.fill("(a VARCHAR(9), b <BYTEA|VARBINARY(9)>, id TEXT, event_type TEXT, payload TEXT, PRIMARY KEY (a, b))", 0))
		s.source, s.tables = ", mode: poll", "{name: domain_event, after_publish: mark}, {name: pairs, after_publish: delete, topic: "+s.name+"}"
		s.exec(`INSERT INTO pairs VALUES ('it''s', '', 'e1', 't', '1'), ('', 'é', 'e2', 't', '2')`)
		s.start()
		s.insert(1, 2)
		s.take(s.name, 2)
		s.catchUp()
		s.stop()
		s.insert(3, 4)

		s.source = ""
		s.start()
		s.insert(5, 6)
		s.wantPublished(span(1, 6))
		s.stop()
		s.insert(7, 8)

		s.source = ", mode: poll"
		s.launch()
		s.wantStop("has followed the log", "--from rows")
		s.reset("rows")
		s.start()
		s.wantPublished(span(1, 8))
		s.take(s.name, 2)
		if s.postgres {
			equal(s.T, "the slots", s.value("SELECT COUNT(*) FROM pg_replication_slots WHERE database = current_database()"), "0")
		}
	})
}

func TestPollingMarksTheRowsThatItPublished(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.polling()
		s.exec("ALTER TABLE domain_event ADD seen INT")
		s.insert(1, 3)
		application := s.session()
		application("BEGIN")
		application("SELECT id FROM domain_event FOR UPDATE")
		s.start()
		s.take(s.topic(), 3)
		application("UPDATE domain_event SET seen = 1 WHERE id = 1") // which is no part of the event
		application("DELETE FROM domain_event WHERE id = 2")
		application(`INSERT INTO domain_event (id, event_type, payload) VALUES (2, 't', '{"n": 4}')`)
		application("COMMIT")
		s.awaitValue(unmarkedRows, "0")
		s.wantPublished(span(1, 4))
	})
}

func TestPollingMarksThroughATriggerOnABusyRow(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.source = ", mode: poll"
	s.createTable("tally", "(n INT)")
	s.exec(`INSERT INTO tally VALUES (0);
		CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.2); UPDATE tally SET n = n + 1; RETURN NEW; END $$;
		CREATE TRIGGER count_it BEFORE UPDATE ON domain_event FOR EACH ROW EXECUTE FUNCTION count_it()`)
	s.start()
	s.insert(1, 1)
	s.exec(`DO $$ BEGIN FOR i IN 1..2000 LOOP
		IF (` + unmarkedRows + `) = 0 THEN RETURN; END IF;
		UPDATE tally SET n = n + 1; COMMIT; PERFORM pg_sleep(0.01);
	END LOOP; RAISE 'the row is still unmarked'; END $$`)
	s.wantPublished(span(1, 1))
}

func TestPollingLosesNothingToATruncateThatRestartsTheIDs(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.source = ", mode: poll"
	s.insert(1, 3)
	application := s.session()
	application("BEGIN; SELECT FROM domain_event FOR UPDATE")
	s.start()
	s.take(s.topic(), 3)
	application("TRUNCATE domain_event RESTART IDENTITY; " + s.insertSQL("domain_event", 4, 6) + "; COMMIT")
	s.wantPublished(span(1, 6))
}
