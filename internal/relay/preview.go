package relay

import (
	"context"

	"github.com/cdc/cdc/source"
)

// Preview passes each what the tables' newest rows would become, newest first.
func (r *Relay) Preview(ctx context.Context, rows int, each func(Outcome) error) error {
	m, err := r.NewMapper(ctx, nil)
	if err != nil {
		return err
	}
	defer m.Close()
	m.env.Topics = sizeLimit(1 << 20) // a broker's default
	for _, t := range m.plan.queryable() {
		if err := source.Query(ctx, m.plan.db, t.newest(rows), m.mapping(each)); err != nil {
			return err
		}
	}
	return nil
}
