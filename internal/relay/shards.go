package relay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/source"
)

// shardInterval is how often a source with patterns looks for tables that have come or gone.
const shardInterval = 2 * time.Second

// errShardsChanged ends an attempt, so that the next one follows the tables that are there now.
var errShardsChanged = errors.New("a table that matches a pattern has come or gone")

// watchShards needs a connection of its own, as the plan's is the reader's.
func (a *attempt) watchShards(ctx context.Context) error {
	db, err := a.Open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	known := map[string]bool{}
	for _, t := range a.plan.tables {
		known[t.String()] = true
	}
	for {
		all, err := db.List(ctx)
		if err != nil {
			return err
		}
		present := map[string]bool{}
		for _, pattern := range a.plan.patterns() {
			for _, t := range source.Matching(pattern, all) {
				if present[t.String()] = true; !known[t.String()] {
					return errShardsChanged
				}
			}
		}
		if slices.ContainsFunc(a.plan.tables, func(t *table) bool { return source.IsPattern(t.options.Name) && !present[t.String()] }) {
			return errShardsChanged
		}
		if err := wait.For(ctx, shardInterval); err != nil {
			return err
		}
	}
}

// postponeNewShards plans as if they were not there yet. A key may have moved on to
// a new shard, whose scan must not overtake what the log still has for the old ones.
func (a *attempt) postponeNewShards(c checkpoint.Checkpoint) {
	for _, t := range a.plan.added(c) {
		if !a.plan.poll && slices.Contains(c.Patterns, t.options.Name) {
			a.plan.db.Ignore(t.Table)
			a.plan.tables = slices.DeleteFunc(a.plan.tables, func(other *table) bool { return other == t })
			a.scanned = slices.DeleteFunc(a.scanned, func(other *source.Table) bool { return other == t.Table })
			a.postponed = true
		}
	}
}

// catchUp ends the attempt once the reader has passed a place at which the log ended a moment ago.
func (a *attempt) catchUp(ctx context.Context) error {
	var end uint64
	for began, seen := time.Now(), (time.Time{}); ; {
		if at := a.reached.Load(); at != nil {
			gauge, err := a.plan.db.Measure(ctx, (*at).Position())
			if err != nil {
				return err
			}
			if gauge.At >= end && time.Since(seen) > shardInterval {
				end, seen = gauge.End, time.Now()
			}
			// After a failover there is no telling until the reader has had something to read.
			if gauge.At >= end && (gauge.End > 0 || time.Since(began) > gaugeInterval) {
				return errShardsChanged
			}
		}
		if err := wait.For(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
