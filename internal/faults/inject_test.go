package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

// A fault is one way to break something.
type fault struct {
	kind   string
	weight int // how often a long run picks it, against the others of its lane
	// anyTime marks a fault that does its harm even to a process that is still recovering.
	anyTime bool
	// inject returns once the fault has been injected and undone.
	inject injector
}

type injector func(context.Context, *rand.Rand) error

// hold keeps a fault in place for a random number of seconds.
func hold(ctx context.Context, random *rand.Rand, least, most float64) {
	sleep(ctx, time.Duration((least+random.Float64()*(most-least))*float64(time.Second)))
}

func (p *process) faults() []fault {
	database := func(random *rand.Rand) (*testenv.Proxy, []*source) {
		i := random.IntN(len(p.sources))
		return p.sources[i].proxy, p.sources[i : i+1]
	}
	return append([]fault{
		{kind: "cdc: kill -9", weight: 50, anyTime: true, inject: p.kill},
		{kind: "cdc: SIGTERM", weight: 20, anyTime: true, inject: p.restart},
		// Past a transaction's timeout, and past wal_sender_timeout.
		{kind: "cdc: long freeze", weight: 2, inject: p.freeze(21, 24)},
		{kind: "cdc: short freeze", weight: 20, anyTime: true, inject: p.freeze(0.1, 1.5)},
		{kind: "cdc: two copies", weight: 7, inject: p.rival},
		{kind: "cdc: frozen copy wakes beside another", weight: 5, inject: p.zombie},
	}, linkFaults("database", database)...)
}

func (p *process) kill(ctx context.Context, _ *rand.Rand) error {
	p.active.Kill()
	return launch(ctx, p.active)
}

func (p *process) restart(ctx context.Context, _ *rand.Rand) error {
	if err := terminate(ctx, p.active.Server); err != nil {
		return err
	}
	return launch(ctx, p.active)
}

func (p *process) freeze(least, most float64) injector {
	return func(ctx context.Context, random *rand.Rand) error {
		if err := p.active.Freeze(); err != nil {
			return err
		}
		hold(ctx, random, least, most)
		return p.active.Thaw()
	}
}

func (p *process) rival(ctx context.Context, random *rand.Rand) error {
	if err := launch(ctx, p.spare); err != nil {
		return err
	}
	hold(ctx, random, 1, 5)
	return p.keepOne(random)
}

func (p *process) zombie(ctx context.Context, random *rand.Rand) error {
	if err := errors.Join(p.active.Freeze(), launch(ctx, p.spare)); err != nil {
		return err
	}
	hold(ctx, random, 1, 3)
	if err := p.active.Thaw(); err != nil {
		return err
	}
	hold(ctx, random, 0.5, 1.5)
	return p.keepOne(random)
}

// keepOne kills either of two copies.
func (p *process) keepOne(random *rand.Rand) error {
	if !p.active.Running() || !p.spare.Running() {
		return errors.New("one of two copies exited by itself")
	}
	if random.IntN(2) == 0 {
		p.active, p.spare = p.spare, p.active
	}
	p.spare.Kill()
	return nil
}

// linkFaults break the connections through a proxy, which pick returns with the sources behind it.
func linkFaults(to string, pick func(*rand.Rand) (*testenv.Proxy, []*source)) []fault {
	cut := func(_ context.Context, random *rand.Rand) error {
		proxy, _ := pick(random)
		return proxy.Cut()
	}
	briefly := func(harm func(*testenv.Proxy)) injector {
		return func(ctx context.Context, random *rand.Rand) error {
			proxy, _ := pick(random)
			harm(proxy)
			hold(ctx, random, 0.5, 2)
			return proxy.Heal()
		}
	}
	// Nothing closes these connections: cdc has to notice by itself.
	strand := func(ctx context.Context, random *rand.Rand) error {
		proxy, sources := pick(random)
		proxy.Strand()
		return errors.Join(awaitProgress(ctx, sources, time.Now().Add(2*time.Second)), proxy.Heal())
	}
	return []fault{
		{kind: to + " link: cut", weight: 30, inject: cut},
		{kind: to + " link: half-open", weight: 2, inject: strand},
		{kind: to + " link: delayed", weight: 12, inject: briefly(func(p *testenv.Proxy) { p.Delay(200 * time.Millisecond) })},
		{kind: to + " link: silent, then cut", weight: 12, inject: briefly((*testenv.Proxy).Blackhole)},
	}
}

// lostAnswer lets one of the source's commits take effect, and keeps the answer from cdc.
func (r *rig) lostAnswer(s *source) fault {
	kind, commit := "lost answer: EndTxn", "cdc."+s.name
	if s.delivery == atLeastOnce {
		kind, commit = "lost answer: checkpoint's Produce", s.name+".checkpoints"
	}
	return fault{kind: kind, weight: 35, inject: func(ctx context.Context, random *rand.Rand) error {
		set := &trap{silent: random.IntN(16) == 0}
		r.traps.Store(commit, set)
		return await(ctx, "a commit of "+s.name, set.sprung.Load)
	}}
}

type restartable interface {
	Start(context.Context) error
	Stop(context.Context) error
	Kill()
}

func serverFaults(name string, server restartable) []fault {
	crash := func(ctx context.Context, _ *rand.Rand) error {
		server.Kill()
		return server.Start(ctx)
	}
	restart := func(ctx context.Context, _ *rand.Rand) error {
		ctx, cancel := context.WithTimeout(ctx, stall)
		defer cancel()
		if err := server.Stop(ctx); err != nil {
			return err
		}
		return server.Start(ctx)
	}
	return []fault{
		{kind: name + ": crash", weight: 2, inject: crash},
		{kind: name + ": restart", weight: 1, inject: restart},
	}
}

// busyBroker picks a broker that cdc is connected to, if there is one.
func (r *rig) busyBroker(random *rand.Rand) (broker *testenv.KafkaNode) {
	for _, i := range random.Perm(len(r.taps)) {
		if broker = r.taps[i].broker; r.taps[i].open.Load() > 0 {
			break
		}
	}
	return broker
}

func (r *rig) brokerLinkFaults() []fault {
	return linkFaults("broker", func(random *rand.Rand) (*testenv.Proxy, []*source) {
		return r.busyBroker(random).Proxy, r.sources
	})
}

func (r *rig) killBroker() fault {
	return fault{kind: "broker: kill -9", weight: 1, inject: func(ctx context.Context, random *rand.Rand) error {
		r.busyBroker(random).Kill()
		hold(ctx, random, 0, 5)
		return cluster.Start(ctx)
	}}
}
