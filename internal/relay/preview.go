package relay

import (
	"context"
	"fmt"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// An Outcome is what a row becomes: records, a reason why it is invalid, or
// neither if it is filtered out.
type Outcome struct {
	Table   string
	Records []sink.Record
	Invalid *problem.Problem
}

// A Mapper puts single rows through the configuration as it is now, outside any run.
type Mapper struct {
	plan     *plan
	env      transform.Env
	mappings map[string]*transform.Mapping // by table and columns
}

// NewMapper returns a mapper whose records are to go to a session, as ones
// that come late, or with nil, nowhere. The caller closes it.
func (r *Relay) NewMapper(ctx context.Context, session sink.Session) (*Mapper, error) {
	p, err := r.makePlan(ctx)
	if err != nil {
		if p != nil {
			p.db.Close()
		}
		return nil, err
	}
	m := &Mapper{plan: p, env: r.env(ctx, p), mappings: map[string]*transform.Mapping{}}
	m.env.Topics = usualTopics{}
	if session != nil {
		m.env.Topics, m.env.Redelivery = topics{ctx, session}, true
	}
	return m, nil
}

// Close lets go of the database.
func (m *Mapper) Close() { m.plan.db.Close() }

// Map returns an error only for what is no fault of the row.
func (m *Mapper) Map(row *source.Row) (Outcome, error) {
	outcome := Outcome{Table: row.Table.String()}
	mapping, err := m.mappingOf(row.Table)
	if err != nil {
		outcome.Invalid = problem.List(err)[0]
		return outcome, nil
	}
	var batch sink.Batch
	if err := mapping.Append(&batch, row, pollCursor{}); err != nil || len(batch.Dead) == 0 {
		for _, r := range batch.Records {
			outcome.Records = append(outcome.Records, r.Clone())
		}
		return outcome, err
	}
	letter, _, err := transform.ParseDeadLetter(batch.Dead)
	if err == nil {
		outcome.Invalid = &letter.Reason
	}
	return outcome, err
}

func (m *Mapper) mappingOf(t *source.Table) (mapping *transform.Mapping, err error) {
	id := fmt.Sprint(t, t.Columns)
	if mapping = m.mappings[id]; mapping != nil {
		return mapping, nil
	}
	options, configured := m.plan.optionsFor(t)
	if !configured {
		return nil, problem.New("the table %s is no longer in the configuration", t).WithFix("put it back")
	}
	if current := m.plan.find(t.String()); current != nil && current.Messages {
		t = current.Table
	}
	options.Mapping.OnInvalid = transform.DeadLetterInvalid
	m.mappings[id], err = transform.New(t, options.Mapping, m.env)
	return m.mappings[id], err
}

// Preview passes each what the tables' newest rows would become, newest first.
func (r *Relay) Preview(ctx context.Context, rows int, each func(Outcome) error) error {
	m, err := r.NewMapper(ctx, nil)
	if err != nil {
		return err
	}
	defer m.Close()
	for _, t := range m.plan.tables {
		if t.Messages {
			continue // they leave nothing to look at
		}
		err := m.plan.sample(ctx, t.newest(rows), func(row *source.Row) error {
			outcome, err := m.Map(row)
			if err != nil {
				return err
			}
			return each(outcome)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// usualTopics stands for a broker with its default limits.
type usualTopics struct{}

func (usualTopics) Prepare(string) (int, error) { return 1 << 20, nil }
func (usualTopics) MaxDeadSize() int            { return 1 << 20 }
