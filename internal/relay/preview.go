package relay

import "context"

// Preview passes each what the tables' newest rows would become, newest first.
func (r *Relay) Preview(ctx context.Context, rows int, each func(Outcome) error) error {
	m, err := r.NewMapper(ctx, nil)
	if err != nil {
		return err
	}
	defer m.Close()
	m.env.Topics = sizeLimit(1 << 20) // a broker's default
	tour := m.plan.tour(m.plan.tables)
	defer tour.Close()
	for _, t := range m.plan.queryable() {
		if err := tour.Scan(ctx, t.newest(rows), m.mapping(each)); err != nil {
			return err
		}
	}
	return nil
}
