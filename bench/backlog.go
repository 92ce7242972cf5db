package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

func (w workload) headline() bool { return w.onMySQL > 0 }

// measureBacklog freezes the contenders, writes one backlog for them all, and thaws them in turn.
func (l *lab) measureBacklog(ctx context.Context, w workload) error {
	modes := []mode{atLeastOnce}
	if w.headline() {
		modes = append(modes, exactlyOnce)
	}
	contenders, err := l.contenders(ctx, modes...)
	if err != nil {
		return err
	}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		return l.withJobs(ctx, contenders, outboxes, tuning{}, func(jobs []*job) error {
			for round := range l.rounds {
				if err := l.backlogRound(ctx, w, outboxes, inTurn(jobs, round)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// signal freezes or thaws a contender, and on PostgreSQL its senders too: they
// would else fill its socket meanwhile, with up to a sixth of the backlog.
func (j *job) signal(ctx context.Context, signal syscall.Signal) error {
	pids := []int{j.process().PID()}
	if j.lab.db.postgres {
		rows, err := j.lab.db.admin.QueryContext(ctx, "SELECT active_pid FROM pg_replication_slots WHERE active AND slot_name ~ $1", "(^|_)"+j.id+"_")
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			pids = append(pids, 0)
			if err := rows.Scan(&pids[len(pids)-1]); err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	for _, pid := range pids {
		if err := syscall.Kill(pid, signal); err != nil {
			return err
		}
	}
	return nil
}

// A drain is what it took a contender to publish a backlog.
type drain struct {
	job                     *job
	thawed, done            time.Time
	relay, database, broker time.Duration // CPU
	peak                    uint64
}

func (l *lab) backlogRound(ctx context.Context, w workload, outboxes []*outbox, jobs []*job) (err error) {
	var limit *discarder
	if (w.headline() || w.large) && l.db.postgres {
		if limit, err = l.newDiscarder(ctx, outboxes[0]); err != nil {
			return err
		}
	}
	drains, err := l.drainAll(ctx, outboxes, jobs)
	for _, d := range drains {
		l.recordDrain(w, d)
	}
	if err != nil || limit == nil {
		return err
	}
	return limit.measure(ctx, w)
}

// drainAll has each job in turn publish one backlog, and then checks their records.
func (l *lab) drainAll(ctx context.Context, outboxes []*outbox, jobs []*job) (drains []drain, err error) {
	for _, j := range jobs {
		if err := j.signal(ctx, syscall.SIGSTOP); err != nil {
			return nil, err
		}
	}
	if err := write(ctx, outboxes); err != nil {
		return nil, err
	}
	drains = make([]drain, len(jobs))
	for i, j := range jobs {
		if drains[i], err = l.drain(ctx, j, outboxes[0].rows); err != nil {
			return nil, err
		}
	}
	hashes, err := fingerprints(ctx, outboxes)
	for i := 0; i < len(jobs) && err == nil; i++ {
		drains[i].done, err = jobs[i].verify(ctx, hashes)
	}
	if err != nil {
		return nil, err
	}
	return drains, nil
}

func (l *lab) drain(ctx context.Context, j *job, rows int) (d drain, err error) {
	servers := []*testenv.Server{j.process(), l.db.Server, l.kafka.Node(0).Server}
	before, err := usages(servers)
	if err != nil {
		return d, err
	}
	d.job, d.thawed = j, time.Now()
	if err := errors.Join(j.signal(ctx, syscall.SIGCONT), j.awaitRecords(ctx, rows)); err != nil {
		return d, err
	}
	after, err := usages(servers)
	if err != nil {
		return d, err
	}
	d.relay, d.database, d.broker = after[0].CPU-before[0].CPU, after[1].CPU-before[1].CPU, after[2].CPU-before[2].CPU
	d.peak = after[0].Peak
	return d, nil
}

func usages(servers []*testenv.Server) (all []testenv.Usage, err error) {
	for _, s := range servers {
		usage, err := s.Usage()
		if err != nil {
			return nil, err
		}
		all = append(all, usage)
	}
	return all, nil
}

func (l *lab) throughput(w workload) measure {
	m := measure{database: l.db.String(), title: "events a second, " + w.title, unit: "/s", more: true, target: w.onMySQL}
	if l.db.postgres {
		m.target = w.onPostgres
	}
	return m
}

func (l *lab) recordDrain(w workload, d drain) {
	who := d.job.name()
	l.results.add(l.throughput(w), who, float64(w.rows)/d.done.Sub(d.thawed).Seconds())
	if !w.headline() {
		return
	}
	perEvent := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / float64(w.rows) }
	l.record("relay's CPU per event, "+w.title, "µs", 4, who, perEvent(d.relay))
	l.record("peak memory, "+w.title, "MiB", 10, who, float64(d.peak)/(1<<20))
	l.record("database's CPU per event, "+w.title, "µs", 0, who, perEvent(d.database))
	l.record("broker's CPU per event, "+w.title, "µs", 0, who, perEvent(d.broker))
}

// record notes a value of which less is better. The target is Debezium's over cdc's, or 0.
func (l *lab) record(title, unit string, target float64, who entrant, value float64) {
	l.results.add(measure{database: l.db.String(), title: title, unit: unit, target: target}, who, value)
}

// measureRemote takes the lab to three brokers, with a delay on the links to them and to the database.
func measureRemote(ctx context.Context, l *lab) error {
	for _, worker := range l.workers {
		worker.Kill()
	}
	l.admin.Close()
	if err := errors.Join(l.kafka.Close(), l.startKafka(ctx, testenv.KafkaOptions{Brokers: 3, Proxied: true})); err != nil {
		return err
	}
	link, err := testenv.StartProxy(l.db.Addr())
	if err != nil {
		return err
	}
	l.closers, l.address = append(l.closers, link), link.Addr()
	for _, proxy := range []*testenv.Proxy{link, l.kafka.Node(0).Proxy, l.kafka.Node(1).Proxy, l.kafka.Node(2).Proxy} {
		proxy.Delay(5 * time.Millisecond)
	}
	return l.measureBacklog(ctx, workload{title: "3 brokers, 3 replicas, 5 ms on each link", rows: 200_000, perTransaction: 100, payload: orderPayload})
}
