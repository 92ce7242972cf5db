package faults

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// A lane injects faults one after the other. Lanes run side by side, so their faults overlap.
type lane struct {
	name    string
	faults  []fault
	sources []*source // those that its faults can hit
	process *process  // the one that it harms, or nil for a server's lane
	rest    float64   // the mean seconds between faults
}

// lanes returns one for each process and each database, and two for Kafka. A
// server's faults hold up many sources, so they come less often, by a factor of calm.
func (r *rig) lanes(calm float64) (lanes []lane) {
	for _, p := range r.processes {
		l := lane{name: p.name, faults: append(p.faults(), p.clusterFaults()...), sources: p.sources, process: p, rest: 0.25}
		for i := 0; i < len(p.sources) && p.broker == nil; i++ {
			l.faults = append(l.faults, r.lostAnswer(p.sources[i]))
		}
		l.faults = append(l.faults, p.brokerFaults()...)
		lanes = append(lanes, l)
	}
	for _, e := range engines {
		sources := slices.DeleteFunc(slices.Clone(r.sources), func(s *source) bool { return s.engine != e })
		if len(sources) > 0 {
			lanes = append(lanes, lane{name: string(e), faults: serverFaults(string(e), r.databases[e]), sources: sources, rest: 6 * calm})
		}
	}
	if r.store != nil {
		lanes = append(lanes, lane{name: "the store", faults: r.store.faults(r.sources), sources: r.sources, rest: calm / 2})
	}
	for _, g := range r.groups {
		lanes = append(lanes, lane{name: "the receivers of " + g.source.name, faults: g.faults(), sources: []*source{g.source}, rest: 0.5})
	}
	if len(r.taps) == 0 {
		return lanes
	}
	return append(lanes,
		lane{name: "brokers", faults: []fault{r.killBroker()}, sources: r.sources, rest: 6 * calm},
		lane{name: "broker links", faults: r.brokerLinkFaults(), sources: r.sources, rest: calm})
}

// shuffled yields each fault once.
func shuffled(faults []fault, random *rand.Rand) iter.Seq[fault] {
	faults = slices.Clone(faults)
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return slices.Values(faults)
}

// run injects the faults until they run out or stop ends. Only ctx interrupts one.
func (l lane) run(ctx, stop context.Context, faults iter.Seq[fault], random *rand.Rand, score *score) error {
	healed := time.Now()
	for f := range faults {
		hold(stop, random, 0, 2*l.rest)
		if hasty := random.IntN(5) == 0; !hasty || !f.anyTime {
			if err := l.awaitWork(stop, healed); err != nil && stop.Err() == nil {
				return err
			}
		}
		if stop.Err() != nil {
			break
		}
		if l.process != nil {
			if err := l.process.health(); err != nil {
				return err
			}
			l.process.chooseVictim(random)
		}
		began, atWork := time.Now(), l.sentSince(lately(healed))
		score.note("%s: %s", l.name, f.kind)
		if err := f.inject(ctx, random); err != nil {
			return fmt.Errorf("%s: %w", f.kind, err)
		}
		healed = time.Now()
		score.count(f.kind, atWork, healed.Sub(began))
	}
	return nil
}

// awaitWork waits for the lane to get over its last fault. All of a process's
// sources must; of a server's, one is enough, as some are always in other trouble.
func (l lane) awaitWork(ctx context.Context, healed time.Time) error {
	if l.process != nil {
		if err := awaitProgress(ctx, l.sources, healed); err != nil {
			return err
		}
	}
	since := lately(healed)
	return await(ctx, "a source to be at work", func() bool { return l.sentSince(since) })
}

// lately returns since when a source must have published to count as being at
// work: within the last second, and after the lane's last fault.
func lately(healed time.Time) time.Time { return time.Now().Add(-min(time.Second, time.Since(healed))) }

func (l lane) sentSince(when time.Time) bool {
	return slices.ContainsFunc(l.sources, func(s *source) bool { return s.sentSince(when) })
}

func awaitProgress(ctx context.Context, sources []*source, since time.Time) error {
	for _, s := range sources {
		if err := await(ctx, s.name+" to publish again", func() bool { return s.sentSince(since) }); err != nil {
			return err
		}
	}
	return nil
}
