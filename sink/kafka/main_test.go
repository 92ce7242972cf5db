package kafka

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/testenv"
	"github.com/cdc/cdc/sink"
)

var broker *testenv.Kafka

func TestMain(m *testing.M) {
	atStart := goleak.IgnoreCurrent() // some libraries start a goroutine when they are imported
	var err error
	broker, err = testenv.StartKafka(context.Background(), testenv.KafkaOptions{
		Settings: map[string]string{"log.cleaner.backoff.ms": "50"},
	})
	if err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if err := errors.Join(broker.Close(), goleak.Find(atStart)); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

// A fixture is a source that has never run. It is read back with franz-go.
type fixture struct {
	*testing.T
	store          *Store
	source, events string
	client         *kgo.Client
	admin          *kadm.Client
}

var fixtures atomic.Int32

func newFixture(t *testing.T, delivery Delivery) *fixture {
	t.Parallel()
	options := DefaultOptions()
	options.Brokers, options.Delivery = broker.Brokers(), delivery
	f := &fixture{T: t, store: New(options), source: fmt.Sprint("shop", fixtures.Add(1))}
	f.events = f.source + ".events"

	var err error
	f.client, err = testenv.Consumer(broker.Brokers())
	f.check(err)
	t.Cleanup(f.client.Close)
	f.admin = kadm.NewClient(f.client)
	return f
}

func inBothModes(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for _, delivery := range []Delivery{ExactlyOnce, AtLeastOnce} {
		t.Run(string(delivery), func(t *testing.T) { test(newFixture(t, delivery)) })
	}
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("gave up waiting for " + what)
		}
	}
}

// claim returns a session that is prepared for f.events.
func (f *fixture) claim(wantCheckpoint string) *session {
	f.Helper()
	s, checkpoint, err := f.store.Claim(f.Context(), f.source)
	f.check(err)
	f.Cleanup(func() { _ = s.Close() })
	if string(checkpoint) != wantCheckpoint {
		f.Fatalf("Claim returned the checkpoint %q, want %q", checkpoint, wantCheckpoint)
	}
	_, err = s.Prepare(f.Context(), f.events)
	f.check(err)
	return s.(*session)
}

// batch returns a record for each value, all with one key.
func (f *fixture) batch(checkpoint string, values ...string) *sink.Batch {
	batch := &sink.Batch{Checkpoint: []byte(checkpoint)}
	for _, value := range values {
		batch.Add(&sink.Record{Topic: f.events, Key: []byte("key"), Value: []byte(value)})
	}
	return batch
}

func (f *fixture) commit(s *session, checkpoint string, values ...string) {
	f.Helper()
	f.check(s.Commit(f.Context(), f.batch(checkpoint, values...)))
}

func (f *fixture) read(topic string, options ...kgo.Opt) (records []*kgo.Record) {
	f.Helper()
	f.check(testenv.ReadTopic(f.Context(), broker.Brokers(), topic, func(r *kgo.Record) { records = append(records, r) }, options...))
	return records
}

func (f *fixture) wantEvents(want ...string) {
	f.Helper()
	var got []string
	for _, r := range f.read(f.events) {
		got = append(got, string(r.Value))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the topic holds %d values: %.20q\nwant %d: %.20q", len(got), got, len(want), want)
	}
}

// wantPeek waits, as a broker answers a commit a moment before readers can see it.
func (f *fixture) wantPeek(want string) {
	f.Helper()
	f.eventually("Peek to return "+want, func() bool {
		checkpoint, err := f.store.Peek(f.Context(), f.source)
		f.check(err)
		return string(checkpoint) == want
	})
}

func (f *fixture) wantError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got the error %v, want %v", err, want)
	}
}

func (f *fixture) wantProblem(err error, lasting bool, phrases ...string) {
	f.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || problem.Lasting(err) != lasting {
			f.Errorf("got the error %v\nwant one with %q, and lasting=%t", err, phrase, lasting)
		}
	}
}

// createTopic takes settings such as "retention.ms=1".
func (f *fixture) createTopic(topic string, partitions int32, settings ...string) {
	f.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := f.admin.CreateTopic(f.Context(), partitions, 1, configs, topic)
	f.check(err)
	f.eventually(topic+" to exist", func() bool { return f.exists(topic) })
}

func (f *fixture) exists(topic string) bool {
	f.Helper()
	configs, err := f.admin.DescribeTopicConfigs(f.Context(), topic)
	f.check(err)
	return configs[0].Err == nil
}

func (f *fixture) alterTopic(topic string, settings ...string) {
	f.Helper()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		results, err := f.admin.AlterTopicConfigs(f.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
		f.check(err)
		f.check(results[0].Err)
		f.eventually(setting, func() bool { return f.settings(topic)[name] == value })
	}
}

func (f *fixture) settings(topic string) map[string]string {
	f.Helper()
	configs, err := f.admin.DescribeTopicConfigs(f.Context(), topic)
	f.check(err)
	settings := map[string]string{}
	for _, c := range configs[0].Configs {
		settings[c.Key] = c.MaybeValue()
	}
	return settings
}
