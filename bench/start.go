package main

import (
	"context"
	"errors"
	"time"
)

// measureFirstStart times a new source on a full table: cdc from the start of
// its process, and Debezium from the request to a warm worker.
func measureFirstStart(ctx context.Context, l *lab) error {
	contenders, err := l.contenders(ctx, atLeastOnce)
	if err != nil {
		return err
	}
	w := workload{rows: 1_000_000, perTransaction: 10_000, payload: orderPayload}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		if err := write(ctx, outboxes); err != nil {
			return err
		}
		if err := execAll(ctx, outboxes[0].db, l.db.pick("VACUUM ANALYZE outbox", "ANALYZE TABLE outbox")); err != nil { // as the server would have by itself
			return err
		}
		hashes, err := fingerprints(ctx, outboxes)
		for round := 0; round < l.rounds && err == nil; round++ {
			err = l.firstStartRound(ctx, outboxes, inTurn(contenders, round), hashes)
		}
		return err
	})
}

func (l *lab) firstStartRound(ctx context.Context, outboxes []*outbox, contenders []contender, hashes []uint64) error {
	m := measure{database: l.db.String(), title: "first start on a million rows", unit: "s", target: 2}
	for _, c := range contenders {
		err := l.withJobs(ctx, []contender{c}, outboxes, tuning{existingRows: true}, func(jobs []*job) error {
			took, err := jobs[0].timeSince(ctx, jobs[0].began, hashes)
			l.results.add(m, c.name(), took.Seconds())
			return err
		})
		if err != nil {
			return err
		}
	}
	took, err := outboxes[0].discardTable(ctx)
	l.results.addLimit(m, serversLimit, took.Seconds())
	return err
}

// timeSince waits for the rows, and returns how long after a moment the last was appended.
func (j *job) timeSince(ctx context.Context, began time.Time, hashes []uint64) (time.Duration, error) {
	if err := j.awaitRecords(ctx, len(hashes)-1); err != nil {
		return 0, err
	}
	done, err := j.verify(ctx, hashes)
	return done.Sub(began), err
}

// measureStartup stops the contenders, writes one backlog for them all, and starts them in turn.
func measureStartup(ctx context.Context, l *lab) error {
	contenders, err := l.contenders(ctx, atLeastOnce)
	if err != nil {
		return err
	}
	w := workload{rows: 100_000, perTransaction: 100, payload: orderPayload}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		return l.withJobs(ctx, contenders, outboxes, tuning{}, func(jobs []*job) error {
			for round := range l.rounds {
				if err := l.startupRound(ctx, outboxes, inTurn(jobs, round)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (l *lab) startupRound(ctx context.Context, outboxes []*outbox, jobs []*job) error {
	for _, j := range jobs {
		if err := j.process().Stop(ctx); err != nil {
			return err
		}
	}
	if err := write(ctx, outboxes); err != nil {
		return err
	}
	hashes, err := fingerprints(ctx, outboxes)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		began, launchErr := time.Now(), j.process().Launch()
		took, err := j.timeSince(ctx, began, hashes)
		if err := errors.Join(launchErr, err); err != nil {
			return err
		}
		l.record("from process start until 100,000 are out", "s", 5, j.name(), took.Seconds())
	}
	return nil
}
