package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/cdc/cdc/internal/testenv"
)

// A lab is one database server, one Kafka and the contenders.
type lab struct {
	settings
	binary  *testenv.Binary
	results *results

	db      *database
	address string // at which the contenders reach the database
	kafka   *testenv.Kafka
	admin   *kadm.Client
	workers map[mode]*debezium // started on first use, and then kept warm
	warm    bool               // whether the broker has had cdc's warm-up
	closers []io.Closer
	names   int
}

func (l *lab) start(ctx context.Context, database string) (err error) {
	if l.db, err = startDatabase(ctx, database); err != nil {
		return err
	}
	l.closers, l.address = append(l.closers, l.db), l.db.Addr()
	return l.startKafka(ctx, testenv.KafkaOptions{})
}

// startKafka gives the lab a new cluster, for which there are no workers yet.
func (l *lab) startKafka(ctx context.Context, options testenv.KafkaOptions) (err error) {
	options.Settings = map[string]string{"log.message.timestamp.type": "LogAppendTime", "broker.session.timeout.ms": "60000"}
	if l.kafka, err = testenv.StartKafka(ctx, options); err != nil {
		return err
	}
	l.closers, l.workers, l.warm = append(l.closers, l.kafka), map[mode]*debezium{}, false
	client, err := testenv.Consumer(l.kafka.Brokers())
	if err != nil {
		return err
	}
	l.admin = kadm.NewClient(client)
	return nil
}

func (l *lab) close() {
	if l.admin != nil {
		l.admin.Close()
	}
	for _, c := range slices.Backward(l.closers) {
		_ = c.Close()
	}
}

func (l *lab) newName(prefix string) string {
	l.names++
	return fmt.Sprint(prefix, l.names)
}

// contenders returns cdc on its defaults, and Debezium in the given modes.
func (l *lab) contenders(ctx context.Context, modes ...mode) ([]contender, error) {
	all := []contender{&relay{lab: l, delivery: exactlyOnce}}
	if !l.warm {
		// The broker compiles its code for transactions only after thousands of them, whoever sends those.
		if err := errors.Join(l.warmUp(ctx, all[0]), l.withLiveJob(ctx, all[0], warmUpLive)); err != nil {
			return nil, err
		}
		l.warm = true
	}
	for _, m := range modes {
		if l.alone {
			break
		}
		worker, err := l.worker(ctx, m)
		if err != nil {
			return nil, err
		}
		all = append(all, worker)
	}
	return all, nil
}

// worker returns a Debezium that has published enough events to be at its full speed.
func (l *lab) worker(ctx context.Context, m mode) (*debezium, error) {
	if worker := l.workers[m]; worker != nil {
		return worker, nil
	}
	worker, err := startDebezium(ctx, l, m)
	if err != nil {
		return nil, err
	}
	l.closers, l.workers[m] = append(l.closers, worker), worker
	return worker, l.warmUp(ctx, worker)
}

// warmUp has the JVMs compile the code that a contender's events run through: Debezium's own, and the broker's.
func (l *lab) warmUp(ctx context.Context, c contender) error {
	w := workload{rows: 600_000, perTransaction: 20, payload: orderPayload}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		return l.withJobs(ctx, []contender{c}, outboxes, tuning{}, func(jobs []*job) error {
			if err := write(ctx, outboxes); err != nil {
				return err
			}
			return jobs[0].awaitRecords(ctx, w.rows)
		})
	})
}

// inTurn returns the items in the order of a round, so that none always goes first.
func inTurn[T any](items []T, round int) []T {
	first := round % len(items)
	return slices.Concat(items[first:], items[:first])
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
