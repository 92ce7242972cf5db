package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
	"github.com/cdc/cdc/sdk/consumer"
	"github.com/cdc/cdc/sdk/event"
)

// The plain loop is slower, and is stopped sooner.
const consumerEvents, plainEvents = 20_000, 3000

type order struct {
	N      int     `json:"n"`
	Status string  `json:"status"`
	Total  float64 `json:"total_amount"`
}

// orderRecord returns the record that cdc would make of an order.
func orderRecord(topic, key string, n int, at time.Time) *kgo.Record {
	id := uuid.Must(uuid.NewV7()).String()
	hash := uuid.New()
	payload := strings.NewReplacer("{n}", fmt.Sprint(n), "{key}", key, "{hash}", fmt.Sprintf("%x", hash[:])).Replace(orderPayload)
	e := event.Event{ID: id, Type: "order.created", SchemaVersion: "1.0", Timestamp: at, Source: "shop", Payload: []byte(payload)}
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: e.Envelope(), Headers: []kgo.RecordHeader{{Key: "event_id", Value: []byte(id)}, {Key: "event_type", Value: []byte(e.Type)}}}
}

func (l *lab) produce(ctx context.Context, records ...*kgo.Record) error {
	client, err := testenv.Consumer(l.kafka.Brokers(), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// measureConsumer holds sdk/consumer against a loop that gives each event a transaction. Both record its id, and insert one row.
func measureConsumer(ctx context.Context, l *lab) error {
	return l.withOutboxes(ctx, workload{rows: 1, perTransaction: 1, payload: "{}"}, func(outboxes []*outbox) error {
		db := outboxes[0].db
		db.SetMaxIdleConns(16)
		for _, shape := range []struct {
			title string
			keys  int
		}{{"1,000 keys", keys}, {"a key for each event", consumerEvents}} {
			topic, records := l.newName("orders"), make([]*kgo.Record, consumerEvents)
			for n := range records {
				records[n] = orderRecord(topic, fmt.Sprint("k", n%shape.keys), n, time.Now())
			}
			_, err := l.admin.CreateTopic(ctx, 6, -1, nil, topic)
			err = errors.Join(err, l.produce(ctx, records...))
			m := measure{database: l.db.String(), title: "events a second through sdk/consumer, " + shape.title, unit: "/s", more: true}
			for round := 0; round < l.rounds && err == nil; round++ {
				var ours, plain float64
				if ours, err = l.consumeWithLibrary(ctx, db, topic); err == nil {
					plain, err = l.consumePlainly(ctx, db, topic)
				}
				l.results.add(m, entrant{mode: exactlyOnce}, ours)
				l.results.addLimit(m, bound{title: "a plain loop", target: 2}, plain)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *lab) storeOrder(ctx context.Context, tx *sql.Tx, o order) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES "+l.db.pick("($1, $2)", "(?, ?)"), o.N, o.Status)
	return err
}

// consumeWithLibrary is timed from its first event until its drain is over.
func (l *lab) consumeWithLibrary(ctx context.Context, db *sql.DB, topic string) (perSecond float64, err error) {
	database := consumer.MySQL(db)
	if l.db.postgres {
		database = consumer.Postgres(db)
	}
	c := consumer.New(database, consumer.Options{Group: l.newName("group")})
	running, stop := context.WithCancel(ctx)
	defer stop()
	var handled atomic.Int64
	var first, last time.Time
	consumer.Handle(c, consumer.Type("order.created"), func(ctx context.Context, tx *sql.Tx, _ event.Event, o order) error {
		switch handled.Add(1) {
		case 1:
			first = time.Now()
		case consumerEvents:
			last = time.Now()
			stop()
		}
		return l.storeOrder(ctx, tx, o)
	})
	err = errors.Join(execAll(ctx, db, "TRUNCATE orders"), c.Run(running, consumer.Kafka{Brokers: l.kafka.Brokers(), Topics: []string{topic}}))
	var stored, distinct int
	if err = errors.Join(err, db.QueryRowContext(ctx, "SELECT count(*), count(DISTINCT id) FROM orders").Scan(&stored, &distinct)); err == nil && (stored != consumerEvents || distinct != stored) {
		err = fmt.Errorf("%d events have left %d rows, of which %d differ", consumerEvents, stored, distinct)
	}
	return consumerEvents / last.Sub(first).Seconds(), err
}

func (l *lab) consumePlainly(ctx context.Context, db *sql.DB, topic string) (perSecond float64, err error) {
	client, err := testenv.Consumer(l.kafka.Brokers(), kgo.ConsumeTopics(topic))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	var records []*kgo.Record
	for len(records) < plainEvents && ctx.Err() == nil {
		records = append(records, client.PollFetches(ctx).Records()...)
	}
	began, group := time.Now(), l.newName("group")
	for i := 0; i < plainEvents && err == nil && ctx.Err() == nil; i++ {
		err = l.handlePlainly(ctx, db, group, records[i].Value)
	}
	return plainEvents / time.Since(began).Seconds(), errors.Join(err, ctx.Err())
}

func (l *lab) handlePlainly(ctx context.Context, db *sql.DB, group string, value []byte) error {
	var e struct {
		ID      string `json:"event_id"`
		Payload order
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err = json.Unmarshal(value, &e); err == nil {
		_, err = tx.ExecContext(ctx, l.db.pick("INSERT INTO processed_event (event_id, consumer_group) VALUES ($1, $2) ON CONFLICT DO NOTHING",
			"INSERT IGNORE INTO processed_event (event_id, consumer_group) VALUES (?, ?)"), e.ID, group)
	}
	return errors.Join(err, l.storeOrder(ctx, tx, e.Payload), tx.Commit())
}
