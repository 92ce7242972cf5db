package main

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

// A job is a contender at work on some outboxes, with topics of its own.
type job struct {
	contender
	lab    *lab
	id     string
	topics []string
	base   int64 // the sum of the topics' offsets when they were last emptied
	began  time.Time
}

// withJobs runs use while the contenders publish the outboxes. Unless they
// begin with existing rows, they are flowing by then and their topics are empty.
func (l *lab) withJobs(ctx context.Context, contenders []contender, outboxes []*outbox, t tuning, use func([]*job) error) error {
	var jobs []*job
	for _, c := range contenders {
		j := &job{contender: c, lab: l, id: l.newName("job")}
		if err := j.begin(ctx, outboxes, t); err != nil {
			return fmt.Errorf("starting %v: %w", j.name(), err)
		}
		jobs = append(jobs, j)
	}
	if !t.existingRows {
		if err := l.awaitFlow(ctx, jobs, outboxes); err != nil {
			return err
		}
	}
	if err := use(jobs); err != nil {
		return err
	}
	for _, j := range jobs {
		if err := j.detach(ctx); err != nil {
			return j.explain(err)
		}
	}
	if err := l.dropSlots(ctx); err != nil {
		return err
	}
	for _, j := range jobs {
		if _, err := l.admin.DeleteTopics(ctx, j.topics...); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) begin(ctx context.Context, outboxes []*outbox, t tuning) error {
	for _, o := range outboxes {
		for i := range max(o.topics, 1) {
			j.topics = append(j.topics, fmt.Sprintf("%s.%s-%d", j.id, o.database, i))
		}
	}
	created, err := j.lab.admin.CreateTopics(ctx, 6, -1, nil, j.topics...)
	if err := errors.Join(err, created.Error()); err != nil {
		return err
	}
	if err := testenv.ReadTopics(ctx, j.lab.kafka.Brokers(), j.topics, nil); err != nil { // waits for their leaders
		return err
	}
	j.began = time.Now()
	return j.attach(ctx, j.id, outboxes, t)
}

// explain adds the end of the contender's log to an error.
func (j *job) explain(err error) error {
	log := j.process().Log()
	return fmt.Errorf("%v: %w\nits log ends:\n%s", j.name(), err, log[max(0, len(log)-4000):])
}

// awaitFlow writes probes until each job has published one from each outbox.
func (l *lab) awaitFlow(ctx context.Context, jobs []*job, outboxes []*outbox) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for _, j := range jobs {
		for i, o := range outboxes {
			for topic := j.topics[i*len(j.topics)/len(outboxes)]; ; {
				l.names++
				err := errors.Join(o.probe(ctx, l.names), sleep(ctx, 100*time.Millisecond))
				if err != nil {
					return j.explain(err)
				}
				if _, sum, _ := l.ends(ctx, topic); sum > 0 {
					break
				}
			}
		}
	}
	if err := sleep(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	for _, j := range jobs {
		if err := j.empty(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) ends(ctx context.Context, topics ...string) (ends kadm.ListedOffsets, sum int64, err error) {
	ends, err = l.admin.ListEndOffsets(ctx, topics...)
	ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
	return ends, sum, errors.Join(err, ends.Error())
}

func (j *job) empty(ctx context.Context) error {
	ends, sum, err := j.lab.ends(ctx, j.topics...)
	if err != nil {
		return err
	}
	j.base = sum
	deleted, err := j.lab.admin.DeleteRecords(ctx, ends.Offsets())
	return errors.Join(err, deleted.Error())
}

// awaitRecords returns once the topics have stopped growing with at least n
// records. It looks only at offsets, which takes next to no CPU from the contender.
func (j *job) awaitRecords(ctx context.Context, n int) error {
	var last int64
	for grown := time.Now(); time.Since(grown) < time.Minute; {
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return j.explain(err)
		}
		_, sum, err := j.lab.ends(ctx, j.topics...)
		switch {
		case err != nil:
			return err
		case sum != last:
			last, grown = sum, time.Now()
		case sum-j.base >= int64(n):
			return nil
		}
	}
	return j.explain(fmt.Errorf("stalled after about %d of %d records", last-j.base, n))
}

var errIncomplete = errors.New("some are missing")

// verify fails unless the topics have each row once, under its key, in order
// and with its payload. It empties them, and returns when the last was appended.
func (j *job) verify(ctx context.Context, hashes []uint64) (done time.Time, err error) {
	// Offsets count the markers of transactions too, so awaitRecords can take a pause for the end.
	for began := time.Now(); ; {
		if done, err = j.compare(ctx, hashes); err == nil {
			return done, j.empty(ctx)
		} else if !errors.Is(err, errIncomplete) || time.Since(began) > time.Minute || sleep(ctx, time.Second) != nil {
			return done, j.explain(err)
		}
		log.Printf("  reading again: %v", err)
	}
}

func (j *job) compare(ctx context.Context, hashes []uint64) (done time.Time, err error) {
	seen, latest, count := make([]bool, len(hashes)), map[[2]string]int{}, 0
	var fault error
	err = testenv.ReadTopics(ctx, j.lab.kafka.Brokers(), j.topics, func(r *kgo.Record) {
		payload, exact := j.payload(r.Value)
		n, stream := numberOf(payload), [2]string{r.Topic, string(r.Key)}
		switch {
		case n == 0 && string(r.Key) == "k0" || string(r.Key) == "outbox": // a probe
			return
		case n <= 0 || n >= len(seen) || seen[n]:
			fault = fmt.Errorf("row %d is invented or repeated", n)
			return
		case n < latest[stream] || stream[1] != fmt.Sprint("k", n%keys):
			fault = fmt.Errorf("row %d is out of order, or under the wrong key", n)
		case exact && maphash.Bytes(seed, payload) != hashes[n] || !exact && !gjson.ValidBytes(payload):
			fault = fmt.Errorf("the payload of row %d is altered", n)
		}
		seen[n], latest[stream] = true, n
		if count++; r.Timestamp.After(done) {
			done = r.Timestamp
		}
	})
	if fault == nil && count != len(hashes)-1 {
		fault = fmt.Errorf("%d of %d rows were published: %w", count, len(hashes)-1, errIncomplete)
	}
	return done, errors.Join(err, fault)
}

// dropSlots waits for the contenders to let go of PostgreSQL's slots, and drops them.
func (l *lab) dropSlots(ctx context.Context) error {
	for l.db.postgres {
		err := execAll(ctx, l.db.admin, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
		if err == nil || sleep(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
	return nil
}
