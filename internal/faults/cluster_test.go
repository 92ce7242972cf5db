package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// chooseVictim makes any of a cluster's instances the one that the next fault hits.
func (p *process) chooseVictim(random *rand.Rand) {
	if i := random.IntN(len(p.peers) + 1); i < len(p.peers) {
		p.active, p.peers[i] = p.peers[i], p.active
	}
}

// clusterFaults each keep an owner away until the others have all the sources.
func (p *process) clusterFaults() []fault {
	if len(p.peers) == 0 {
		return nil
	}
	relaunch := func(ctx context.Context) error { return launch(ctx, p.active) }
	away := func(leave, comeBack func(context.Context) error) injector {
		return func(ctx context.Context, random *rand.Rand) error {
			err := await(ctx, "an owner", func() bool {
				p.chooseVictim(random)
				return len(p.active.Streaming(ctx)) > 0
			})
			if err := errors.Join(err, leave(ctx)); err != nil {
				return err
			}
			return errors.Join(awaitProgress(ctx, p.sources, time.Now().Add(100*time.Millisecond)), comeBack(ctx))
		}
	}
	return []fault{
		{kind: "cluster: kill -9, and a takeover", weight: 20, inject: away(func(context.Context) error { p.active.Kill(); return nil }, relaunch)},
		{kind: "cluster: SIGTERM, and a takeover", weight: 40, inject: away(func(ctx context.Context) error { return terminate(ctx, p.active.Server) }, relaunch)},
		{kind: "cluster: an owner wakes after a takeover", weight: 20, inject: away(
			func(context.Context) error { return p.active.Freeze() }, func(context.Context) error { return p.active.Thaw() })},
		{kind: "cluster: an instance joins and leaves", weight: 20, inject: func(ctx context.Context, random *rand.Rand) error {
			if err := launch(ctx, p.spare); err != nil {
				return err
			}
			hold(ctx, random, 0, 2)
			p.active, p.spare = p.spare, p.active
			return terminate(ctx, p.spare.Server)
		}},
	}
}
