package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

// withCluster runs use while three instances share the workload's sources.
func (l *lab) withCluster(ctx context.Context, w workload, use func(*relay, *job, []*outbox) error) error {
	cluster := &relay{lab: l, delivery: exactlyOnce, peers: 2}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		return l.withJobs(ctx, []contender{cluster}, outboxes, tuning{}, func(jobs []*job) error {
			if err := use(cluster, jobs[0], outboxes); err != nil {
				return jobs[0].explain(err)
			}
			return nil
		})
	})
}

func until(ctx context.Context, interval time.Duration, done func() bool) error {
	for !done() {
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
	return nil
}

// awaitEvenShares returns once the instances run all the sources, and none has two more than another.
func awaitEvenShares(ctx context.Context, instances []*testenv.CDC, sources int) error {
	return until(ctx, 100*time.Millisecond, func() bool {
		total, shares := 0, make([]int, len(instances))
		for i, cdc := range instances {
			shares[i] = len(cdc.Streaming(ctx))
			total += shares[i]
		}
		return total == sources && slices.Max(shares)-slices.Min(shares) <= 1
	})
}

// measureTakeover times from the signal until the topic has a row that was written after it.
func measureTakeover(ctx context.Context, l *lab) error {
	kill := func(cdc *testenv.Server) error { cdc.Kill(); return nil }
	stop := func(cdc *testenv.Server) error { return cdc.Stop(ctx) }
	ways := []struct {
		title           string
		goal            float64
		leave, comeBack func(*testenv.Server) error
	}{
		{"takeover after a clean stop", 2, stop, (*testenv.Server).Launch},
		{"takeover after kill -9", 10, kill, (*testenv.Server).Launch},
		{"takeover after a freeze", 10, (*testenv.Server).Freeze, (*testenv.Server).Thaw},
	}
	return l.withCluster(ctx, workload{sources: 3, perTransaction: 1, payload: orderPayload}, func(cluster *relay, j *job, outboxes []*outbox) error {
		for round := range l.rounds * len(ways) {
			if err := awaitEvenShares(ctx, cluster.instances, len(outboxes)); err != nil {
				return err
			}
			way := ways[round%len(ways)]
			owner := cluster.instances[slices.IndexFunc(cluster.instances, func(cdc *testenv.CDC) bool {
				return slices.Contains(cdc.Streaming(ctx), j.id+"-"+outboxes[0].database)
			})]
			_, before, err := l.ends(ctx, j.topics[0])
			began := time.Now()
			l.names++
			err = errors.Join(err, way.leave(owner.Server), outboxes[0].probe(ctx, l.names), until(ctx, 10*time.Millisecond, func() bool {
				_, after, _ := l.ends(ctx, j.topics[0])
				return after >= before+2 // the record and its commit
			}))
			l.results.add(measure{database: l.db.String(), title: way.title, unit: "s", goal: way.goal}, j.name(), time.Since(began).Seconds())
			if err := errors.Join(err, way.comeBack(owner.Server), sleep(ctx, 2*time.Second)); err != nil {
				return err
			}
		}
		return nil
	})
}

// measureManySources drains a backlog in each of 200 databases at once, and then kills an instance.
func measureManySources(ctx context.Context, l *lab) error {
	w := workload{sources: 200, rows: 40_000, perTransaction: 50, payload: orderPayload}
	return l.withCluster(ctx, w, func(cluster *relay, j *job, outboxes []*outbox) error {
		add := func(title, unit string, goal, value float64) {
			l.results.add(measure{database: l.db.String(), title: "200 sources: " + title, unit: unit, goal: goal}, j.name(), value)
		}
		addPeak := func(title string, instances []*testenv.CDC) (err error) {
			var peak uint64
			for _, cdc := range instances {
				usage, usageErr := cdc.Usage()
				peak, err = max(peak, usage.Peak), errors.Join(err, usageErr)
			}
			add(title, "MiB", 512, float64(peak)/(1<<20))
			return err
		}
		if err := errors.Join(awaitEvenShares(ctx, cluster.instances, w.sources), write(ctx, outboxes)); err != nil {
			return err
		}
		hashes, err := fingerprints(ctx, outboxes)
		if err == nil {
			_, err = j.timeSince(ctx, time.Now(), hashes)
		}
		if err := errors.Join(err, addPeak("peak memory of any of three instances", cluster.instances)); err != nil {
			return err
		}
		began := time.Now()
		cluster.instances[2].Kill()
		err = awaitEvenShares(ctx, cluster.instances[:2], w.sources)
		add("from kill -9 until the last of a third has moved", "s", 10, time.Since(began).Seconds())
		return errors.Join(err, addPeak("peak memory of the two that are left", cluster.instances[:2]))
	})
}
