package relay

import (
	"context"
	"time"

	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/source"
)

// prune deletes the rows that were marked longer ago than their tables retain them, until ctx ends or something fails.
func (a *attempt) prune(ctx context.Context, editor source.Editor) error {
	for {
		// Without an index on the mark each round reads the whole table, so they are far apart.
		pause := 10 * time.Minute
		for _, t := range a.plan.tables {
			if t.options.Retain == 0 {
				continue
			}
			if err := a.pruneTable(ctx, editor, t); err != nil {
				return err
			}
			pause = min(pause, max(t.options.Retain/10, time.Second))
		}
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
}

func (a *attempt) pruneTable(ctx context.Context, editor source.Editor, t *table) error {
	expired := []source.Condition{source.Below(t.mapping.PublishedColumn(), t.markAt(time.Now().Add(-t.options.Retain)))}
	scan := source.Scan{Table: t.Table, Only: t.PrimaryKey, Where: expired, Order: t.PrimaryKey, Limit: rowsAtOnce}
	for {
		var keys []source.Key
		err := persist(ctx, a.Log, t, func() error {
			keys = nil
			err := editor.Scan(ctx, scan, func(row *source.Row) error {
				keys = append(keys, row.Key(t.PrimaryKey))
				return nil
			})
			if err != nil || len(keys) == 0 {
				return err
			}
			return editor.Apply(ctx, source.Change{Table: t.Table, Keys: keys, Where: expired})
		})
		if err != nil || len(keys) < rowsAtOnce {
			return err
		}
		scan.From = keys[len(keys)-1]
	}
}
