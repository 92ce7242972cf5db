package faults

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// A plan says how long and how hard a run is.
type plan struct {
	layouts   []layout
	perSecond float64 // events, of all sources together
	calm      float64 // see rig.lanes
	// schedule returns the faults for the lane with an index.
	schedule func(int, lane, *rand.Rand) iter.Seq[fault]
	// enough ends the schedules, if they do not end by themselves.
	enough func(faults int, events int64) bool
}

// A run is a plan being carried out.
type run struct {
	plan
	*rig
	t       *testing.T
	seed    uint64
	streams uint64
	score   *score
}

// carryOut fails the test unless cdc keeps its promises throughout.
func (p plan) carryOut(t *testing.T) *run {
	r := &run{plan: p, t: t, seed: rand.Uint64()}
	if text := os.Getenv("CDC_FAULT_SEED"); text != "" {
		var err error
		r.seed, err = strconv.ParseUint(text, 10, 64)
		check(t, err)
	}
	t.Logf("CDC_FAULT_SEED=%d", r.seed)
	r.rig, r.score = newRig(t, p.layouts), newScore()

	if err := r.writeAndInject(t.Context()); err != nil {
		t.Error(err) // what seems to be missing then proves nothing
	} else {
		r.drain(t.Context())
	}
	r.report()
	return r
}

// random returns the next of the seed's independent streams.
func (r *run) random() *rand.Rand {
	r.streams++
	return rand.New(rand.NewPCG(r.seed, r.streams))
}

func (r *run) writeAndInject(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	writing, stopWriting := context.WithCancel(ctx)
	defer stopWriting()
	perWriter := r.perSecond / float64(len(r.sources)*writersPerSource)
	for _, s := range r.sources {
		for id := range writersPerSource {
			w := &writer{source: s, id: id, random: r.random()}
			group.Go(func() error { return w.run(ctx, perWriter, writing.Done()) })
		}
	}
	group.Go(func() error {
		defer stopWriting()
		return r.inject(ctx)
	})
	return group.Wait()
}

// inject returns once the last fault has been undone.
func (r *run) inject(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	injecting, stop := context.WithCancel(ctx)
	for i, l := range r.lanes(r.calm) {
		faults, random := r.schedule(i, l, r.random()), r.random()
		group.Go(func() error {
			if err := l.run(ctx, injecting, faults, random, r.score); err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			return nil
		})
	}
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer stop()
		r.watch(injecting)
	}()
	defer func() { <-watched }()
	return group.Wait()
}

// watch logs the progress, and returns when there has been enough or a violation.
func (r *run) watch(ctx context.Context) {
	for logged := time.Now(); ctx.Err() == nil; sleep(ctx, time.Second) {
		faults := r.score.total()
		written, arrived, violations := r.totals()
		if time.Since(logged) >= time.Minute {
			logged = time.Now()
			r.t.Logf("%v: %d faults (%d at work), %d events written, %d arrived, %d violations",
				r.score.elapsed(), faults.count, faults.atWork, written, arrived, violations)
		}
		if violations > 0 || r.enough(faults.count, written) {
			return
		}
	}
}

func (r *rig) totals() (written, arrived, violations int64) {
	for _, s := range r.sources {
		events, _, committed := s.committed.progress()
		_, _, uncommitted := s.uncommitted.progress()
		written, arrived, violations = written+s.ledger.total(), arrived+events, violations+committed+uncommitted
	}
	return written, arrived, violations
}

// drain waits for all events, stops cdc, and concludes the audits.
func (r *run) drain(ctx context.Context) {
	fail := func(who string, err error) {
		if err != nil {
			r.t.Errorf("%s: %v", who, err)
		}
	}
	began := time.Now()
	fail("at the end", await(ctx, "the last events", func() bool {
		for _, s := range r.sources {
			if !s.committed.caughtUp() {
				return false
			}
		}
		return true
	}))
	r.t.Logf("the wait for the last events took %v", time.Since(began).Round(time.Millisecond))
	for _, g := range r.groups {
		fail("the receivers of "+g.source.name, g.conclude(ctx))
	}
	for _, p := range r.processes {
		fail(p.name, p.health())
		for _, instance := range p.running() {
			fail(p.name, terminate(ctx, instance.Server))
		}
	}
	for _, p := range r.processes {
		if p.archived {
			fail("the archive of "+p.name, r.auditArchive(ctx, p))
		}
	}
	for _, c := range r.consumers {
		fail("at the end", c.finish(ctx))
	}
	for _, s := range r.sources {
		s.committed.conclude()
		s.uncommitted.conclude()
	}
}
