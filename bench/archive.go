package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

const (
	archivedDays = 120
	// An order has four events, about a day and a half apart. One event in 50,000 is of a customer who is there throughout.
	eventsPerOrder, customerEvery = 4, 50_000
)

// A shelf is an archive under test.
type shelf struct {
	*lab
	cdc     *testenv.CDC
	topic   string
	raw     int64 // the bytes of the records' keys, headers and values
	samples []*kgo.Record
	fetched atomic.Int64 // from the store
}

// measureArchive archives a topic's backlog to SeaweedFS, and then searches and replays that with the topic gone. It needs no database, and so runs on one.
func measureArchive(ctx context.Context, l *lab) error {
	if !l.db.postgres {
		return nil
	}
	store, err := testenv.StartS3(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	s := &shelf{lab: l, topic: l.newName("orders")}
	if err := s.fill(ctx); err != nil {
		return err
	}
	return l.withOutboxes(ctx, workload{rows: 1, perTransaction: 1, payload: "{}"}, func(outboxes []*outbox) error {
		config := func(address string) string {
			return fmt.Sprintf("sink: {kafka: {brokers: %q}}\narchive: {url: %q}\nsources: [{name: shop, url: %q, tables: [{name: outbox, topic: %s}]}]\n",
				l.kafka.Brokers()[0], testenv.S3URL(address, "cdc"), l.databaseURL(outboxes[0]), s.topic)
		}
		if s.cdc, err = l.binary.New(config(store.Addr())); err != nil {
			return err
		}
		defer s.cdc.Close()
		s.cdc.Env = testenv.S3Login
		size, err := s.archive(ctx)
		if err != nil {
			return err
		}
		meter, err := s.meter(store.Addr())
		if err != nil {
			return err
		}
		defer meter.Close()
		_, err = l.admin.DeleteTopics(ctx, s.topic)
		return errors.Join(err, s.cdc.Configure(config(meter.Addr().String())), s.search(ctx, size), s.cdc.Configure(config(store.Addr())), s.replay(ctx), l.dropSlots(ctx))
	})
}

func (s *shelf) fill(ctx context.Context) error {
	client, err := testenv.Consumer(s.kafka.Brokers(), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerLinger(50*time.Millisecond), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := s.admin.CreateTopic(ctx, 6, -1, nil, s.topic); err != nil {
		return err
	}
	step, apart := archivedDays*24*time.Hour/time.Duration(s.events), s.events/archivedDays*3/2
	first := time.Now().Add(-archivedDays * 24 * time.Hour).Truncate(time.Microsecond)
	for n := range s.events {
		key := fmt.Sprint("order-", n/(apart*eventsPerOrder)*apart+n%apart)
		if n%customerEvery == 0 {
			key = "customer-1"
		}
		r := orderRecord(s.topic, key, n, first.Add(step*time.Duration(n)).Truncate(time.Microsecond))
		s.raw += int64(len(r.Key) + len(r.Value))
		for _, h := range r.Headers {
			s.raw += int64(len(h.Key) + len(h.Value))
		}
		if n%(s.events/7) == s.events/14 {
			s.samples = append(s.samples, r)
		}
		client.Produce(ctx, r, nil) // the counts show a failure
	}
	return client.Flush(ctx)
}

// archive returns the size of the archive once its files are merged and cooled.
func (s *shelf) archive(ctx context.Context) (size int64, err error) {
	began := time.Now()
	if err := s.cdc.Start(ctx); err != nil {
		return 0, err
	}
	for behind := false; ; {
		_, metrics, err := s.cdc.Get(ctx, "/metrics")
		if err := errors.Join(err, sleep(ctx, 200*time.Millisecond)); err != nil {
			return 0, fmt.Errorf("%w\n%s", err, s.cdc.Log())
		}
		if idle := strings.Contains(metrics, `cdc_archive_lag_seconds{source="shop"} 0`+"\n"); idle && behind {
			break
		} else if !idle {
			behind = strings.Contains(metrics, "cdc_archive_lag_seconds")
		}
	}
	s.goal("events a second, archiving", "/s", true, 100_000, float64(s.events)/time.Since(began).Seconds())
	usage, err := s.cdc.Usage()
	for last := time.Duration(0); err == nil && usage.CPU-last > 100*time.Millisecond; usage, err = s.cdc.Usage() { // until it has tidied up
		if last = usage.CPU; sleep(ctx, time.Second) != nil {
			return 0, ctx.Err()
		}
	}
	s.goal("peak memory, archiving, merging and cooling", "MiB", false, 256, float64(usage.Peak)/(1<<20))
	result, err := s.command(ctx, errors.Join(err, s.cdc.Stop(ctx)), "archive", "verify", "--json")
	var events int64
	for _, tier := range gjson.Get(result.Stdout, "sources").Array() {
		size, events = size+tier.Get("bytes").Int(), events+tier.Get("events").Int()
		s.goal("bytes for each event, "+tier.Get("tier").Str, "B", false, 0, tier.Get("bytes").Float()/tier.Get("events").Float())
	}
	if err == nil && events != int64(s.events) {
		err = fmt.Errorf("%d of %d events were archived", events, s.events)
	}
	s.goal("the archive, as a share of the raw bytes", "%", false, 20, 100*float64(size)/float64(s.raw))
	return size, err
}

func (s *shelf) command(ctx context.Context, earlier error, args ...string) (result testenv.Result, err error) {
	if earlier != nil {
		return result, earlier
	}
	if result, err = s.cdc.Command(ctx, "", args...); err == nil && result.Status != 0 {
		err = fmt.Errorf("cdc %s: %s%s", args[0], result.Stdout, result.Stderr)
	}
	return result, err
}

// meter starts a proxy that counts what the store sends.
func (s *shelf) meter(store string) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", store); err == nil {
					go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
					_, _ = io.Copy(io.MultiWriter(s, client), server)
				}
			}()
		}
	}()
	return listener, nil
}

func (s *shelf) Write(p []byte) (int, error) {
	s.fetched.Add(int64(len(p)))
	return len(p), nil
}

func (s *shelf) search(ctx context.Context, size int64) (err error) {
	find := func(title string, goal float64, want string, flags ...string) {
		s.fetched.Store(0)
		began := time.Now()
		var result testenv.Result
		if result, err = s.command(ctx, err, append([]string{"find"}, flags...)...); err == nil && !strings.Contains(result.Stdout, want) {
			err = fmt.Errorf("cdc find %s has not found %s", flags, want)
		}
		s.goal("a search "+title, "s", false, goal, time.Since(began).Seconds())
		s.goal("… and the share of the archive that it reads, "+title, "%", false, goal, 100*float64(s.fetched.Load())/float64(size))
	}
	for _, r := range s.samples {
		id := string(r.Headers[0].Value)
		find("by id", 1, id, "--id", id)
		find("by key", 1, id, "--key", string(r.Key))
	}
	find("by a key with events on every day", 0, "customer-1", "--key", "customer-1")
	return err
}

func (s *shelf) replay(ctx context.Context) error {
	to, began := s.newName("replayed"), time.Now()
	result, err := s.command(ctx, nil, "replay", "--to", to, "--yes")
	s.goal("events a second, replaying, with the count", "/s", true, 100_000, float64(s.events)/time.Since(began).Seconds())
	s.goal("peak memory, replaying", "MiB", false, 0, float64(result.Peak)/(1<<20))
	var raw int64
	last := map[int32]int{}
	err = errors.Join(err, testenv.ReadTopic(ctx, s.kafka.Brokers(), to, func(r *kgo.Record) {
		if n := int(gjson.GetBytes(r.Value, "payload.n").Int()); n >= last[r.Partition] {
			last[r.Partition], raw = n, raw+int64(len(r.Key)+len(r.Value)+len("event_id")+len("event_type")+len(r.Headers[0].Value)+len(r.Headers[1].Value))
		}
	}))
	if err == nil && raw != s.raw {
		err = fmt.Errorf("%d of %d bytes were replayed in order", raw, s.raw)
	}
	return err
}
