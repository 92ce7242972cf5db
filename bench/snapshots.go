package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/eventsource"
	library "github.com/cdc/cdc/sdk/outbox"
)

// measureSnapshots loads a state from the event table. Its last snapshot is half of the usual distance behind.
func measureSnapshots(ctx context.Context, l *lab) error {
	const events = 100_500
	return l.withOutboxes(ctx, workload{rows: events, perTransaction: 500, payload: orderPayload}, func(outboxes []*outbox) error {
		db, pick := outboxes[0].db, l.db.pick
		open, table := eventsource.MySQLSnapshots, eventsource.MySQLTable
		if l.db.postgres {
			open, table = eventsource.PostgresSnapshots, eventsource.PostgresTable
		}
		if err := write(ctx, outboxes); err != nil {
			return err
		}
		err := execAll(ctx, db, pick(library.PostgresTable, library.MySQLTable), "CREATE INDEX by_aggregate ON domain_event (aggregate_id, id)",
			"INSERT INTO domain_event (event_id, event_type, aggregate_id, payload) SELECT id, type, 'account', payload FROM outbox", pick("VACUUM ANALYZE domain_event", "ANALYZE TABLE domain_event"))
		if err != nil {
			return err
		}
		snapshots, err := open(ctx, db)
		load := func(snapshots *eventsource.Snapshots) (milliseconds float64) {
			if err != nil {
				return 0
			}
			var loader *eventsource.Loader[order]
			if loader, err = eventsource.New(table(db, eventsource.TableOptions{}), addUp, eventsource.Options{Name: "account", Snapshots: snapshots}); err != nil {
				return 0
			}
			began := time.Now()
			var result eventsource.Result[order]
			if result, err = loader.Load(ctx, "account"); err == nil && result.State.N != events*(events+1)/2 {
				err = fmt.Errorf("the state is %+v", result.State)
			}
			return time.Since(began).Seconds() * 1000
		}
		load(snapshots)
		m := measure{database: l.db.String(), title: "loading a state of 100,000 events, with snapshots", unit: "ms"}
		for range l.rounds {
			l.results.add(m, entrant{mode: exactlyOnce}, load(snapshots))
			l.results.addLimit(m, bound{title: "none", target: 20}, load(nil))
		}
		return err
	})
}

func addUp(sum *order, e event.Event) error {
	var o order
	err := json.Unmarshal(e.Payload, &o)
	sum.N, sum.Total = sum.N+o.N, sum.Total+o.Total
	return err
}
