package relay

import (
	"context"
	"errors"
	"slices"
	"time"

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
		if err := sleep(ctx, shardInterval); err != nil {
			return err
		}
	}
}
