package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

const sinkEvents = 200_000

// measureSinks has cdc drain a backlog to each of the other brokers, and a bare loop send it the same messages from memory.
func measureSinks(ctx context.Context, l *lab) error {
	for _, kind := range testenv.BrokerKinds {
		broker, err := testenv.StartBroker(ctx, kind, false)
		if err != nil {
			return err
		}
		m := measure{database: l.db.String(), title: "events a second to " + kind, unit: "/s", more: true}
		for round := -1; round < l.rounds && err == nil; round++ { // the first warms the broker up
			var records []*kgo.Record
			var ours, bare float64
			if records, ours, err = l.drainTo(ctx, broker); err == nil {
				bare, err = l.flood(ctx, broker, records)
			}
			if round >= 0 && err == nil {
				l.results.add(m, entrant{mode: atLeastOnce}, ours)
				l.results.addLimit(m, bound{title: "a bare loop", target: 0.8}, bare)
			}
		}
		if err := errors.Join(err, broker.Close()); err != nil {
			return fmt.Errorf("%s: %w", kind, err)
		}
	}
	return nil
}

func (l *lab) drainTo(ctx context.Context, broker *testenv.Broker) (records []*kgo.Record, perSecond float64, err error) {
	err = l.withOutboxes(ctx, workload{rows: sinkEvents, perTransaction: 1000, payload: orderPayload}, func(outboxes []*outbox) error {
		name := outboxes[0].database
		cdc, err := l.binary.New(fmt.Sprintf("sink: {%s}\nsources: [{name: %s, url: %q, tables: [{name: outbox, topic: %[2]s}]}]\n", broker.Sink, name, l.databaseURL(outboxes[0])))
		if err != nil {
			return err
		}
		defer cdc.Close()
		if err := errors.Join(broker.Declare(ctx, name), cdc.Start(ctx), cdc.Stop(ctx), write(ctx, outboxes), cdc.Launch()); err != nil {
			return err
		}
		if perSecond, err = timeDrain(ctx, cdc, name); err != nil {
			return fmt.Errorf("%w\n%s", err, cdc.Log())
		}
		if err := errors.Join(cdc.Stop(ctx), l.dropSlots(ctx)); err != nil {
			return err
		}
		records, err = readBack(ctx, broker, name)
		return err
	})
	return records, perSecond, err
}

// timeDrain counts from the moment that the source follows its log.
func timeDrain(ctx context.Context, cdc *testenv.CDC, source string) (perSecond float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for err == nil && strings.Count(cdc.Log(), "following the log") < 2 {
		err = sleep(ctx, 5*time.Millisecond)
	}
	for began := time.Now(); err == nil; err = sleep(ctx, 50*time.Millisecond) {
		if _, metrics, _ := cdc.Get(ctx, "/metrics"); strings.Contains(metrics, fmt.Sprintf("cdc_events_total{source=%q} %d\n", source, sinkEvents)) {
			return sinkEvents / time.Since(began).Seconds(), nil
		}
	}
	return 0, err
}

// readBack fails unless the broker has every event, in order for each key.
func readBack(ctx context.Context, broker *testenv.Broker, topic string) ([]*kgo.Record, error) {
	ctx, done := context.WithTimeout(ctx, 5*time.Minute)
	defer done()
	var mu sync.Mutex
	records, last, count := make([]*kgo.Record, sinkEvents), map[string]int64{}, 0
	broker.Consume(ctx, topic, func(r *kgo.Record) {
		mu.Lock()
		defer mu.Unlock()
		if n := gjson.GetBytes(r.Value, "payload.n").Int(); n > last[string(r.Key)] {
			last[string(r.Key)], records[n-1] = n, &kgo.Record{Key: r.Key, Value: r.Value}
			for _, h := range r.Headers {
				if h.Key == "event_id" || h.Key == "event_type" {
					records[n-1].Headers = append(records[n-1].Headers, h)
				}
			}
			if count++; count == sinkEvents {
				done()
			}
		}
	})
	if count < sinkEvents {
		return nil, fmt.Errorf("%d of %d events came in order", count, sinkEvents)
	}
	return records, nil
}

func (l *lab) flood(ctx context.Context, broker *testenv.Broker, records []*kgo.Record) (perSecond float64, err error) {
	topic := l.newName("bare")
	for _, r := range records {
		r.Topic = topic
	}
	if err := broker.Declare(ctx, topic); err != nil {
		return 0, err
	}
	began := time.Now()
	err = broker.Flood(ctx, records)
	return sinkEvents / time.Since(began).Seconds(), err
}
