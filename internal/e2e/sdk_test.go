package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/cdc/cdc/internal/testenv"
	"github.com/cdc/cdc/schema"
	"github.com/cdc/cdc/sdk/consumer"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/outbox"
)

type numbered struct {
	N int `json:"n"`
}

// useLibraryTable replaces domain_event with the table that sdk/outbox describes.
func (s *scenario) useLibraryTable(opts outbox.Options) *outbox.Outbox {
	s.exec("DROP TABLE domain_event")
	s.createTable("domain_event", strings.TrimPrefix(s.pick(outbox.PostgresTable, outbox.MySQLTable), "CREATE TABLE domain_event"))
	if s.postgres {
		return outbox.Postgres(opts)
	}
	return outbox.MySQL(opts)
}

func (s *scenario) inTransaction(do func(tx *sql.Tx)) {
	s.Helper()
	tx, err := s.db.BeginTx(s.Context(), nil)
	check(s.T, err)
	do(tx)
	check(s.T, tx.Commit())
}

// newConsumer returns one whose handlers can leave effects with note.
func (s *scenario) newConsumer(db *sql.DB, opts consumer.Options) *consumer.Consumer[*sql.Tx] {
	s.exec("CREATE TABLE IF NOT EXISTS effect (id SERIAL PRIMARY KEY, n INT)")
	if opts.Group == "" {
		opts.Group = s.name
	}
	opts.Log, opts.Workers, opts.Backoff = cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), max(opts.Workers, 2), time.Millisecond
	if s.postgres {
		return consumer.New(consumer.Postgres(db), opts)
	}
	return consumer.New(consumer.MySQL(db), opts)
}

func note(ctx context.Context, tx *sql.Tx, _ event.Event, p numbered) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO effect (n) VALUES (%d)", p.N))
	return err
}

func (s *scenario) effects() string {
	var ns []int
	check(s.T, json.Unmarshal([]byte(s.value(s.pick(
		"SELECT coalesce(json_agg(n ORDER BY id), '[]') FROM effect", "SELECT coalesce(JSON_ARRAYAGG(n), '[]') FROM (SELECT n FROM effect ORDER BY id LIMIT 1000000) e"))), &ns))
	return spans(ns)
}

func (s *scenario) awaitEffects(want string) {
	s.Helper()
	s.eventually("the effects "+want, func() bool { return s.effects() == want })
}

// consume runs a consumer on the source's topic, until stop is called or the test ends.
func (s *scenario) consume(c interface {
	Run(context.Context, consumer.Kafka) error
}) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	done := make(chan error, 1)
	go func() { done <- c.Run(ctx, consumer.Kafka{Brokers: s.kafka.Brokers(), Topics: []string{s.topic()}}) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(stop)
	return stop
}

func (s *scenario) bus(consumers ...consumer.Service) *consumer.Bus {
	bus, err := consumer.NewBus(s.patient(), consumers...)
	check(s.T, err)
	s.Cleanup(bus.Close)
	return bus
}

func numberedEvent(n int) event.Event {
	return event.Event{ID: fmt.Sprint("e", n), Type: "order.created", Key: "k", Timestamp: time.Now(), Payload: fmt.Appendf(nil, `{"n":%d}`, n)}
}

func (s *scenario) produce(records ...*kgo.Record) {
	s.Helper()
	client, err := testenv.Consumer(s.kafka.Brokers())
	check(s.T, err)
	defer client.Close()
	check(s.T, client.ProduceSync(s.patient(), records...).FirstErr())
}

func TestOutboxWritesWhatAConsumerGets(t *testing.T) {
	onEach(t, func(s *scenario) {
		folder := s.TempDir()
		check(s.T, os.Mkdir(filepath.Join(folder, "order.created"), 0o700))
		check(s.T, os.WriteFile(filepath.Join(folder, "order.created", "2.json"), []byte(`{"required": ["n"]}`), 0o600))
		schemas, err := schema.Open(folder, false)
		check(s.T, err)
		box := s.useLibraryTable(outbox.Options{Schemas: schemas})
		s.start()

		const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		ctx := propagation.TraceContext{}.Extract(s.Context(), propagation.MapCarrier{"traceparent": parent})
		var written event.Event
		s.inTransaction(func(tx *sql.Tx) {
			_, err := tx.ExecContext(ctx, s.pick("SET LOCAL timezone = 'Asia/Tokyo'", "SET time_zone = '+09:00'"))
			check(s.T, err)
			for cause, bad := range map[string]outbox.Event{
				"no type": {Key: "k", Payload: 1}, "no Key": {Type: "t", Payload: 1}, "no Payload": {Type: "t", Key: "k"},
				"not JSON": {Type: "t", Key: "k", Payload: []byte("{")}, "comma": {Type: "t", Key: "k", Payload: 1, Tags: []string{"a,b"}},
				"breaks the schema": {Type: "order.created", SchemaVersion: "2.0", Key: "k", Payload: struct{}{}},
			} {
				_, err := box.Append(ctx, tx, bad)
				equal(s.T, "whether an event with "+cause+" is invalid", errors.Is(err, event.ErrInvalid), true)
				contains(s.T, err.Error(), cause)
			}
			written, err = box.Append(ctx, tx, outbox.Event{Type: "order.created", SchemaVersion: "2.0", Key: "o'1", Payload: numbered{1}, Tags: []string{"eu", "big"}})
			check(s.T, err)
		})
		equal(s.T, "the id's version", uuid.MustParse(written.ID).Version(), 7)

		c, got := s.newConsumer(s.db, consumer.Options{KeepEvents: true, Schemas: schemas}), make(chan string, 1)
		consumer.Handle(c, consumer.Tag("big"), func(ctx context.Context, tx *sql.Tx, e event.Event, p numbered) error {
			got <- fmt.Sprint(e.ID, e.Type, e.SchemaVersion, e.Timestamp, e.Key, e.Tags, e.Traceparent, trace.SpanContextFromContext(ctx).TraceID())
			return note(ctx, tx, e, p)
		})
		s.consume(c)
		s.awaitEffects("1")
		equal(s.T, "the event", <-got, fmt.Sprint(written.ID, "order.created2.0", written.Timestamp, "o'1", []string{"eu", "big"}, parent, parent[3:35]))
		equal(s.T, "the kept event", s.value("SELECT event FROM processed_event"), string(s.take(s.topic(), 1)[0].Value))
	})
}

func TestLibrariesOnPGX(t *testing.T) {
	t.Parallel()
	server := sharedPostgres(t)
	s := newScenario(t, server)
	box := s.useLibraryTable(outbox.Options{})
	pool, err := pgxpool.New(t.Context(), server.URL(s.name))
	check(t, err)
	t.Cleanup(pool.Close)
	c := consumer.New(consumer.PGX(pool), consumer.Options{Group: s.name, Attempts: 1, Log: slog.New(slog.DiscardHandler)})
	consumer.Handle(c, consumer.Type("order.created"), func(ctx context.Context, tx pgx.Tx, e event.Event, p numbered) error {
		if _, err := box.AppendPGX(ctx, tx, outbox.Event{Type: "echo", Key: e.Key, Payload: p}); err != nil || p.N != 2 {
			return err
		}
		return errors.New("roll back")
	})
	bus := s.bus(c)
	check(t, bus.Publish(t.Context(), numberedEvent(1), numberedEvent(2), numberedEvent(1), numberedEvent(3)))
	check(t, bus.Wait(s.patient()))
	equal(t, "the appended events", s.value("SELECT string_agg(payload->>'n', ' ' ORDER BY id) FROM domain_event"), "1 3")
}

func TestConsumerHandlesEachEventOnce(t *testing.T) {
	onEach(t, func(s *scenario) {
		c := s.newConsumer(s.db, consumer.Options{Attempts: 3})
		var failures, calls atomic.Int32
		consumer.Handle(c, consumer.Type("order.created"), func(ctx context.Context, tx *sql.Tx, e event.Event, p numbered) error {
			switch err := note(ctx, tx, e, p); {
			case p.N == 50:
				failures.Add(1)
				panic("always")
			case p.N == 60:
				return consumer.Permanent(errors.New("never"))
			case p.N == 70 && calls.Add(1) < 3:
				return errors.New("not yet")
			default:
				return err
			}
		})
		bus := s.bus(c)
		for _, n := range append(span(1, 100), append(span(90, 120), 1, 60)...) {
			check(s.T, bus.Publish(s.Context(), numberedEvent(n)))
		}
		wrong, other, upper := numberedEvent(200), numberedEvent(201), numberedEvent(121)
		wrong.Payload, other.Type, upper.ID = []byte(`{"n": "text"}`), "other", "E1"
		check(s.T, bus.Publish(s.Context(), wrong, other, upper))
		check(s.T, bus.Wait(s.patient()))
		equal(s.T, "the effects", s.effects(), "1-49 51-59 61-121")

		var letters []string
		for _, l := range bus.TakeDeadLetters() {
			letters = append(letters, fmt.Sprintf("%s %.5v", l.Event.ID, l.Reason))
		}
		equal(s.T, "the dead letters", strings.Join(letters, ", "), "e50 panic, e60 never, e200 inval")
		equal(s.T, "whether a panic was tried three times, and perhaps once with others", failures.Load() == 3 || failures.Load() == 4, true)
	})
}

func TestConsumerRefusesATableWithAnotherKey(t *testing.T) {
	onEach(t, func(s *scenario) {
		for i, key := range []string{"", "PRIMARY KEY"} {
			table := fmt.Sprint("inbox", i)
			s.exec("CREATE TABLE " + table + " (event_id VARCHAR(99) " + key + ", consumer_group TEXT, processed_at DATE, event TEXT, dead_letter BOOLEAN)")
			c := s.newConsumer(s.db, consumer.Options{Table: table})
			consumer.Handle(c, consumer.Type("order.created"), note)
			_, err := consumer.NewBus(s.patient(), c)
			contains(s.T, fmt.Sprint(err), "must have the primary key")
		}
	})
}

func TestSlowKeyHoldsBackOnlyItselfAndItsOffset(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.sink, s.tables = ", topics: {partitions: 1}", "{name: domain_event, columns: {key: payload.key}}"
	c, entered, release := s.newConsumer(s.db, consumer.Options{}), make(chan struct{}), make(chan struct{})
	var outside atomic.Int32
	consumer.HandleOutside(c, consumer.Type("order.created"), func(_ context.Context, _ event.Event, p numbered) error {
		if outside.Add(1); p.N == 3 {
			close(entered)
			<-release
		}
		return nil
	})
	consumer.Handle(c, consumer.Type("order.created"), note)
	stop := s.consume(c) // before its topic exists
	s.start()
	s.insert(1, 100)
	<-entered
	s.eventually("all but the slow key's two", func() bool { return s.value("SELECT count(*) FROM effect") == "98" })
	records := s.records(s.topic())
	s.eventually("the offset to reach the slow event", func() bool { return s.committed() == records[2].Offset })
	contains(t, s.command(0, "dlq", "list"), "No dead letters")

	time.AfterFunc(300*time.Millisecond, func() { close(release) })
	stop()
	equal(t, "the slow event's effects after the drain", s.value("SELECT count(*) FROM effect WHERE n = 3"), "1")
	s.consume(c)
	s.eventually("the last offset", func() bool { return s.committed() == records[99].Offset+1 })
	equal(t, "the effects, and the calls outside", fmt.Sprint(s.value("SELECT count(*) FROM effect"), " ", outside.Load()), "100 100")
}

func TestConsumerRefusesTheGroupOfACluster(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.top = "cluster: " + s.name + "\n"
	s.start()
	c := s.newConsumer(s.db, consumer.Options{})
	consumer.Handle(c, consumer.Type("order.created"), note)
	contains(t, fmt.Sprint(c.Run(s.patient(), consumer.Kafka{Brokers: s.kafka.Brokers(), Topics: []string{s.topic()}})), "choose another Group")
}

func TestConsumerWaitsOutItsDatabase(t *testing.T) {
	onEach(t, func(s *scenario) {
		proxy, err := testenv.StartProxy(s.address)
		check(s.T, err)
		s.Cleanup(func() { _ = proxy.Close() })
		db, err := testenv.OpenMySQL(proxy.Addr(), s.name)
		if server, ok := s.server.(*testenv.Postgres); ok {
			db, err = sql.Open("pgx", strings.Replace(server.URL(s.name), s.address, proxy.Addr(), 1))
		}
		check(s.T, err)
		s.Cleanup(func() { _ = db.Close() })
		c := s.newConsumer(db, consumer.Options{Attempts: 1})
		outage := sync.OnceFunc(func() {
			proxy.Down()
			time.AfterFunc(2*time.Second, func() { _ = proxy.Heal() })
		})
		consumer.Handle(c, consumer.Type("order.created"), func(ctx context.Context, tx *sql.Tx, e event.Event, p numbered) error {
			outage()
			return note(ctx, tx, e, p)
		})
		bus := s.bus(c)
		check(s.T, bus.Publish(s.Context(), numberedEvent(1), numberedEvent(2)))
		check(s.T, bus.Wait(s.patient()))
		equal(s.T, "the effects", s.effects(), "1-2")
	})
}

func TestConsumerPrunesOnlyItsOwnOldEvents(t *testing.T) {
	onEach(t, func(s *scenario) {
		c := s.newConsumer(s.db, consumer.Options{Retain: time.Hour})
		consumer.Handle(c, consumer.Type("order.created"), note)
		s.bus(c).Close()
		old := s.pick("now() - interval '2 hours'", "NOW() - INTERVAL 2 HOUR")
		s.exec(fmt.Sprintf("INSERT INTO processed_event (event_id, consumer_group, processed_at) VALUES ('old', '%s', %s), ('new', '%[1]s', now()), ('old', 'other', %[2]s)", s.name, old))
		s.bus(c)
		s.eventually("the old event to go", func() bool { return s.value("SELECT count(*) FROM processed_event") != "3" })
		equal(s.T, "what is left", s.value("SELECT count(*) FROM processed_event WHERE event_id = 'new' OR consumer_group = 'other'"), "2")
	})
}

func TestConsumerRemembersWhatItsTopicStillHas(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	c := s.newConsumer(s.db, consumer.Options{})
	consumer.Handle(c, consumer.Type("order.created"), note)
	s.bus(c).Close()
	_, err := s.admin().CreateTopic(t.Context(), 2, 1, map[string]*string{"retention.ms": new("-1")}, s.topic())
	check(t, err)
	s.produce(s.recordOf(1, time.Now().AddDate(0, 0, -40)))
	s.exec("INSERT INTO processed_event (event_id, consumer_group, processed_at) VALUES ('e1', $1, now() - interval '39 days'), ('gone', $1, now() - interval '90 days')", s.name)

	s.consume(c)
	s.eventually("the pruning", func() bool { return s.value("SELECT count(*) FROM processed_event WHERE event_id = 'gone'") == "0" })
	s.produce(s.recordOf(2, time.Now()))
	s.eventually("the new event", func() bool { return s.value("SELECT count(*) FROM effect WHERE n = 2") == "1" })
	equal(t, "the effects", s.effects(), "2")
}

func TestConsumerReplacesAnOffsetBeyondTheEnd(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	_, err := s.admin().CreateTopic(t.Context(), 1, 1, nil, s.topic())
	check(t, err)
	s.produce(s.recordOf(1, time.Now()), s.recordOf(2, time.Now()))
	var beyond kadm.Offsets
	beyond.AddOffset(s.topic(), 0, 1000, -1)
	check(t, s.admin().CommitAllOffsets(s.patient(), s.name, beyond))

	c := s.newConsumer(s.db, consumer.Options{})
	consumer.Handle(c, consumer.Type("order.created"), note)
	stop := s.consume(c)
	s.awaitEffects("1-2")
	stop()
	equal(t, "the committed offset", s.committed(), 2)
}

func TestConsumerTellsOfWhatRetentionTookFromIt(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	_, err := s.admin().CreateTopic(t.Context(), 1, 1, nil, s.topic())
	check(t, err)
	for _, n := range span(1, 5) {
		s.produce(s.recordOf(n, time.Now()))
	}
	var committed, oldest kadm.Offsets
	committed.AddOffset(s.topic(), 0, 1, -1)
	oldest.AddOffset(s.topic(), 0, 4, -1)
	check(t, s.admin().CommitAllOffsets(s.patient(), s.name, committed))
	_, err = s.admin().DeleteRecords(t.Context(), oldest)
	check(t, err)

	var log strings.Builder
	c := s.newConsumer(s.db, consumer.Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
	consumer.Handle(c, consumer.Type("order.created"), note)
	stop := s.consume(c)
	s.awaitEffects("5")
	stop()
	contains(t, log.String(), "level=ERROR", "partition=0 from=1 through=3", "cdc replay")
}

// committed returns the offset of the source's namesake group in the first partition.
func (s *scenario) committed() int64 {
	offsets, _ := s.admin().FetchOffsets(s.Context(), s.name)
	committed, _ := offsets.Lookup(s.topic(), 0)
	return committed.At
}

// recordOf returns a numbered event as cdc would have published it at a time.
func (s *scenario) recordOf(n int, sent time.Time) *kgo.Record {
	e := numberedEvent(n)
	e.SchemaVersion, e.Source = "1.0", s.name
	return &kgo.Record{Topic: s.topic(), Key: []byte(e.Key), Value: e.Envelope(), Timestamp: sent}
}

func TestGroupsDeadLettersGoBackToThatGroupAlone(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.start()
	var mended atomic.Bool
	c := s.newConsumer(s.db, consumer.Options{Attempts: 2})
	consumer.Handle(c, consumer.Type("order.created"), func(ctx context.Context, tx *sql.Tx, e event.Event, p numbered) error {
		if p.N == 2 && !mended.Load() {
			return errors.New("a bug")
		}
		return note(ctx, tx, e, p)
	})
	s.consume(c)
	s.produce(&kgo.Record{Topic: s.topic(), Key: []byte("domain_event"), Value: []byte("\xffgarbage")})
	s.insert(1, 3)
	s.awaitEffects("1 3")
	id := header(s.records(s.topic())[2], "event_id")
	s.eventually("the group's letters", func() bool { return strings.Contains(s.command(0, "dlq", "list"), "a bug") })
	contains(t, s.command(0, "dlq", "list", "--group", s.name), id, "group "+s.name, "not UTF-8")
	contains(t, s.command(0, "dlq", "show", id), `"payload":{"n": 2`)
	contains(t, s.command(1, "dlq", "list", "--group", s.name+"x"), "the nearest is "+s.name)

	mended.Store(true)
	s.command(0, "dlq", "retry", id)
	s.awaitEffects("1 3 2")
	equal(t, "the records of the shared topic", len(s.records(s.topic())), 4)
	s.command(0, "dlq", "discard", "--all", "--yes", "--group", s.name)
	contains(t, s.command(0, "dlq", "list"), "No dead letters")
}

func TestLibrariesFromAnotherModule(t *testing.T) {
	t.Parallel()
	const module = "github.com/cdc/cdc"
	for pkg := range strings.FieldsSeq(string(runAtRoot(t, nil, "go", "list", "-deps", "./sdk/..."))) {
		if strings.HasPrefix(pkg, module) && !strings.HasPrefix(pkg, module+"/sdk/") || strings.Contains(pkg, "pglogrepl") || strings.Contains(pkg, "go-mysql-org") {
			t.Errorf("the libraries import %s", pkg)
		}
	}
	server, folder := sharedPostgres(t), t.TempDir()
	s := newScenario(t, server)
	s.exec("DROP TABLE domain_event")
	runAtRoot(t, []string{"TO=" + folder, "MODULE=" + module}, "sh", "-ec", `root=$PWD
		cp go.mod go.sum "$TO"; cp sdk/consumer/example_test.go "$TO"; cd "$TO"
		go mod edit -module example.com/shop -require "$MODULE@v0.0.0" -replace "$MODULE=$root"`)
	contains(t, string(runAtRoot(t, []string{"DATABASE_URL=" + server.URL(s.name)}, "go", "test", "-C", folder, "-count=1", "-v", ".")), "--- PASS: Example")
}
