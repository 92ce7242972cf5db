package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/testenv"
)

const (
	writers = 4

	// At one event a millisecond.
	latencyWarmUp  = 1500
	latencySamples = 5000
)

// measureLatency compares like with like: each delivery mode has its own rows in the results.
func measureLatency(ctx context.Context, l *lab) error {
	for _, m := range []mode{exactlyOnce, atLeastOnce} {
		contenders, err := l.contenders(ctx, m)
		if err != nil {
			return err
		}
		contenders[0] = &relay{lab: l, delivery: m}
		// The last is Debezium, if it takes part. The broker is warm for cdc.
		if err := l.withLiveJob(ctx, contenders[len(contenders)-1], warmUpLive); err != nil {
			return err
		}
		for round := range l.rounds {
			for _, c := range inTurn(contenders, round) {
				if err := l.withLiveJob(ctx, c, l.latencyRound); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// withLiveJob runs use on a new outbox that one contender, or with nil none, is following.
func (l *lab) withLiveJob(ctx context.Context, c contender, use func(context.Context, *outbox, *job) error) error {
	return l.withOutboxes(ctx, workload{perTransaction: 1, payload: orderPayload}, func(outboxes []*outbox) error {
		if c == nil {
			return use(ctx, outboxes[0], nil)
		}
		return l.withJobs(ctx, []contender{c}, outboxes, tuning{lowLatency: true}, func(jobs []*job) error {
			return use(ctx, outboxes[0], jobs[0])
		})
	})
}

// warmUpLive has the JVMs compile their code for small batches.
func warmUpLive(ctx context.Context, o *outbox, j *job) error {
	events := map[mode]int{exactlyOnce: 20_000, atLeastOnce: 8000}[j.name().mode]
	_, _, err := j.timeEvents(ctx, o, events)
	return err
}

func (l *lab) latencyRound(ctx context.Context, o *outbox, j *job) error {
	latencies, inserts, err := j.timeEvents(ctx, o, latencyWarmUp+latencySamples)
	if err != nil {
		return err
	}
	for _, percentile := range []int{50, 99} {
		title := fmt.Sprintf("latency p%d at 1,000 a second, %s", percentile, j.name().mode)
		m := measure{database: l.db.String(), title: title, unit: "ms", target: 2}
		if l.results.add(m, j.name(), percentileOf(latencies, percentile)); !j.name().debezium {
			l.results.addLimit(m, insertAlone, percentileOf(inserts, percentile))
		}
	}
	return nil
}

func percentileOf(times []float64, percentile int) float64 {
	return slices.Sorted(slices.Values(times[latencyWarmUp:]))[latencySamples*percentile/100]
}

// timeEvents returns the milliseconds from just before each insert until a consumer has its event, and until the insert returns.
func (j *job) timeEvents(ctx context.Context, o *outbox, events int) (latencies, inserts []float64, err error) {
	o.last = events
	sent, received := make([]time.Time, o.last+1), make([]time.Time, o.last+1)
	inserts = make([]float64, o.last)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return j.receive(running, received) })
	began := time.Now()
	group.Go(func() error {
		return o.writeEach(running, func(n int) bool {
			if previous := n - writers; previous > 0 {
				inserts[previous-1] = time.Since(sent[previous]).Seconds() * 1000
			}
			if n > o.last {
				return false
			}
			time.Sleep(time.Until(began.Add(time.Duration(n) * time.Millisecond)))
			sent[n] = time.Now()
			return true
		})
	})
	if err := group.Wait(); err != nil {
		return nil, nil, j.explain(err)
	}
	for n := 1; n <= o.last; n++ {
		latencies = append(latencies, received[n].Sub(sent[n]).Seconds()*1000)
	}
	hashes, err := fingerprints(ctx, []*outbox{o})
	if err == nil {
		_, err = j.verify(ctx, hashes)
	}
	return latencies, inserts, err
}

// writeEach commits rows one at a time on several connections, for as long as ready agrees.
func (o *outbox) writeEach(ctx context.Context, ready func(n int) bool) error {
	insert, err := o.db.PrepareContext(ctx, o.insertSQL("n", "n")+o.server.pick(" FROM (SELECT $1::int AS n) s", " FROM (SELECT CAST(? AS SIGNED) AS n) s"))
	if err != nil {
		return err
	}
	defer insert.Close()
	var group errgroup.Group
	for first := 1; first <= writers; first++ {
		group.Go(func() error {
			// A key always goes through the same connection, which keeps its rows in order.
			for n := first; ready(n); n += writers {
				if _, err := insert.ExecContext(ctx, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// receive notes when a read_committed consumer gets each row.
func (j *job) receive(ctx context.Context, received []time.Time) error {
	client, err := testenv.Consumer(j.lab.kafka.Brokers(), kgo.ConsumeTopics(j.topics...))
	if err != nil {
		return err
	}
	defer client.Close()
	for missing := len(received) - 1; missing > 0 && ctx.Err() == nil; {
		fetches := client.PollFetches(ctx)
		now := time.Now()
		fetches.EachRecord(func(r *kgo.Record) {
			payload, _ := j.payload(r.Value)
			if n := numberOf(payload); n > 0 && n < len(received) && received[n].IsZero() {
				received[n] = now
				missing--
			}
		})
	}
	return ctx.Err()
}

// measureCommitRate has the application commit as fast as it can, with each contender attached and with none.
func measureCommitRate(ctx context.Context, l *lab) error {
	contenders, err := l.contenders(ctx, atLeastOnce)
	if err != nil {
		return err
	}
	rate := measure{database: l.db.String(), title: "the application's commits a second", unit: "/s", more: true}
	for round := range l.rounds {
		for _, c := range inTurn(append(contenders, nil), round) {
			err := l.withLiveJob(ctx, c, func(ctx context.Context, o *outbox, _ *job) error {
				const duration = 3 * time.Second
				var commits atomic.Int64
				began := time.Now()
				err := o.writeEach(ctx, func(int) bool { commits.Add(1); return time.Since(began) < duration })
				if perSecond := float64(commits.Load()-writers) / duration.Seconds(); c == nil {
					l.results.addLimit(rate, noRelay, perSecond)
				} else {
					l.results.add(rate, c.name(), perSecond)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// measureIdle watches cdc alone, with one source to which nothing is written.
func measureIdle(ctx context.Context, l *lab) error {
	return l.withLiveJob(ctx, &relay{lab: l, delivery: exactlyOnce}, func(ctx context.Context, _ *outbox, j *job) error {
		const duration = 20 * time.Second
		before, beforeErr := j.process().Usage()
		sleepErr := sleep(ctx, duration)
		after, err := j.process().Usage()
		l.record("an idle source's CPU", "% of a core", 0, j.name(), 100*(after.CPU-before.CPU).Seconds()/duration.Seconds())
		l.record("an idle source's memory", "MiB", 0, j.name(), float64(after.Memory)/(1<<20))
		return errors.Join(beforeErr, sleepErr, err)
	})
}
