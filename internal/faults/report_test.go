package faults

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// A score counts the faults that were injected, each once.
type score struct {
	began time.Time

	mu      sync.Mutex
	kinds   map[string]tally
	history []string
}

type tally struct {
	count, atWork int
	took          time.Duration
}

func (t tally) plus(other tally) tally {
	return tally{t.count + other.count, t.atWork + other.atWork, t.took + other.took}
}

func newScore() *score { return &score{began: time.Now(), kinds: map[string]tally{}} }

func (s *score) elapsed() time.Duration { return time.Since(s.began).Round(time.Second) }

// note adds to the history, which is shown after a failure.
func (s *score) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (s *score) count(kind string, atWork bool, took time.Duration) {
	one := tally{count: 1, took: took}
	if atWork {
		one.atWork = 1
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds[kind] = s.kinds[kind].plus(one)
}

func (s *score) total() (sum tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.kinds {
		sum = sum.plus(t)
	}
	return sum
}

// report fails the test for each violation, and prints the figures.
func (r *run) report() {
	for _, s := range r.sources {
		r.judge("read_committed", s.committed)
		r.judge("read_uncommitted", s.uncommitted)
	}
	if r.t.Failed() {
		r.t.Logf("the faults:\n%s", strings.Join(r.score.history, "\n"))
		for _, p := range r.processes {
			r.t.Logf("the log of %s:\n%s\nand of its other copy:\n%s", p.name, p.active.Log(), p.spare.Log())
		}
		for i, tp := range r.taps {
			log := tp.broker.Log()
			r.t.Logf("the log of broker %d ends:\n%s", i, log[max(0, len(log)-4000):])
		}
	}
	table := tabwriter.NewWriter(r.t.Output(), 0, 0, 2, ' ', 0)
	r.listFaults(table)
	r.listSources(table)
	check(r.t, table.Flush())
	for _, g := range r.groups {
		r.t.Logf("the receivers of %s have handled %d events", g.source.name, g.handled.Load())
	}
	r.t.Logf("%v with CDC_FAULT_SEED=%d", r.score.elapsed(), r.seed)
}

func (r *run) judge(consumer string, a *audit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.violations) > 0 {
		r.t.Errorf("%s, to a %s consumer: %v\n%s", a.source, consumer, a.violations, strings.Join(a.examples, "\n"))
	}
}

func (r *run) listFaults(w io.Writer) {
	row := func(kind string, t tally) {
		fmt.Fprintf(w, "%s\t%d\t%d\t%.1f s\n", kind, t.count, t.atWork, t.took.Seconds()/float64(t.count))
	}
	fmt.Fprintln(w, "fault\tinjected\thit a relay at work\tmean length")
	for _, kind := range slices.Sorted(maps.Keys(r.score.kinds)) {
		row(kind, r.score.kinds[kind])
	}
	row("all", r.score.total())
}

func (r *run) listSources(w io.Writer) {
	repeats := func(a *audit) int64 {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.repeats
	}
	fmt.Fprintln(w, "\nsource\tdatabase\tdelivery\tcommitted\tarrived\tviolations\trepeats\tif uncommitted\trollbacks\tcommits in doubt")
	for _, s := range r.sources {
		arrived, _, committed := s.committed.progress()
		_, _, uncommitted := s.uncommitted.progress()
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n", s.name, s.engine, s.delivery, s.ledger.total(), arrived,
			committed+uncommitted, repeats(s.committed), repeats(s.uncommitted), s.rollbacks.Load(), s.doubts.Load())
	}
	written, arrived, violations := r.totals()
	fmt.Fprintf(w, "all\t\t\t%d\t%d\t%d\t\n", written, arrived, violations)
}
