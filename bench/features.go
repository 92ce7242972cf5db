package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
)

// orderSchema describes every member of orderPayload.
//
//go:embed order.schema.json
var orderSchema string

// measureMapping holds cdc with a route and a schema against cdc without them. The route copies one event in ten.
func measureMapping(ctx context.Context, l *lab) error {
	plain, err := l.contenders(ctx)
	if err != nil {
		return err
	}
	schemas, err := os.MkdirTemp("", "cdc-bench-schemas-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(schemas)
	if err := os.Mkdir(filepath.Join(schemas, "order.created"), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(schemas, "order.created", "1.0.json"), []byte(orderSchema), 0o600); err != nil {
		return err
	}
	mapped := &relay{
		lab: l, delivery: exactlyOnce, top: fmt.Sprintf("schemas: {dir: %q}", schemas),
		table: `, routes: [{when: 'payload.total_amount >= 100 && key endsWith "7"', topic: review, tags: [large]}]`,
	}

	w := workload{title: "with a route and a schema", rows: 400_000, perTransaction: 100, payload: orderPayload}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		return l.withJobs(ctx, append(plain, mapped), outboxes, tuning{}, func(jobs []*job) error {
			return l.eachDrain(ctx, outboxes, jobs, func(j *job, perSecond float64) {
				if j.contender == contender(mapped) {
					l.results.add(l.throughput(w), j.name(), perSecond)
				} else {
					l.results.addLimit(l.throughput(w), bound{title: "cdc without them", target: 0.7}, perSecond)
				}
			})
		})
	})
}

// eachDrain has the jobs drain a backlog in each round, and passes each how fast one was.
func (l *lab) eachDrain(ctx context.Context, outboxes []*outbox, jobs []*job, each func(*job, float64)) error {
	rows := outboxes[0].rows
	for round := range l.rounds {
		drains, err := l.drainAll(ctx, outboxes, inTurn(jobs, round))
		if err == nil {
			err = outboxes[0].awaitMarks(ctx)
		}
		if err != nil {
			return err
		}
		for _, d := range drains {
			each(d.job, float64(rows)/d.done.Sub(d.thawed).Seconds())
		}
	}
	return nil
}

// measurePolling has cdc alone poll a table, and mark its rows.
func measurePolling(ctx context.Context, l *lab) error {
	if _, err := l.contenders(ctx); err != nil {
		return err
	}
	poller := &relay{lab: l, delivery: exactlyOnce, source: ", mode: poll"}
	w := workload{rows: 200_000, perTransaction: 100, payload: orderPayload, polled: true}
	rate := measure{database: l.db.String(), title: "events a second, polling and marking", unit: "/s", more: true, goal: 20_000}
	latency := measure{database: l.db.String(), title: "latency p99 at 1,000 a second, polling", unit: "ms", goal: 250}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		return l.withJobs(ctx, []contender{poller}, outboxes, tuning{}, func(jobs []*job) error {
			o, j := outboxes[0], jobs[0]
			err := l.eachDrain(ctx, outboxes, jobs, func(_ *job, perSecond float64) { l.results.add(rate, j.name(), perSecond) })
			for round := 0; round < l.rounds && err == nil; round++ {
				var latencies []float64
				if err = o.awaitMarks(ctx); err == nil {
					err = execAll(ctx, o.db, "TRUNCATE outbox")
				}
				if err == nil {
					latencies, _, err = j.timeEvents(ctx, o, latencyWarmUp+latencySamples)
				}
				if err == nil {
					l.results.add(latency, j.name(), percentileOf(latencies, 99))
				}
			}
			return err
		})
	})
}
