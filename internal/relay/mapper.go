package relay

import (
	"context"
	"fmt"
	"math"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// An Outcome is what a row becomes: records, a reason why it is invalid, or
// neither if it is filtered out. It is valid until its Mapper's next one.
type Outcome struct {
	Row     *source.Row
	Records []sink.Record
	Invalid *problem.Problem
	// DeadID is the id under which an invalid row is among the dead letters.
	DeadID []byte
}

// A Mapper puts rows through the configuration as it is now, outside any run.
type Mapper struct {
	plan     *plan
	env      transform.Env
	mappings map[string]*transform.Mapping // by table and columns
	batch    sink.Batch

	lastTable   *source.Table
	lastMapping *transform.Mapping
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
	m.env.Topics = sizeLimit(math.MaxInt32)
	if session != nil {
		m.env.Topics, m.env.Redelivery = topics{ctx, session}, true
	}
	return m, nil
}

// Close lets go of the database.
func (m *Mapper) Close() { m.plan.db.Close() }

// Map returns an error only for what is no fault of the row.
func (m *Mapper) Map(row *source.Row) (Outcome, error) {
	outcome := Outcome{Row: row}
	if row.Table != m.lastTable {
		mapping, err := m.mappingOf(row.Table)
		if err != nil {
			outcome.Invalid = problem.List(err)[0]
			return outcome, nil
		}
		m.lastTable, m.lastMapping = row.Table, mapping
	}
	m.batch.Reset()
	if err := m.lastMapping.Append(&m.batch, row, pollCursor{}); err != nil || len(m.batch.Dead) == 0 {
		outcome.Records = m.batch.Records
		return outcome, err
	}
	letter, _, err := transform.ParseDeadLetter(m.batch.Dead)
	if err == nil {
		outcome.Invalid, outcome.DeadID = &letter.Reason, m.batch.Dead[0].Key
	}
	return outcome, err
}

// mapping returns a function that passes each what a row becomes.
func (m *Mapper) mapping(each func(Outcome) error) func(*source.Row) error {
	return func(row *source.Row) error {
		outcome, err := m.Map(row)
		if err != nil {
			return err
		}
		return each(outcome)
	}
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

// A sizeLimit stands for a broker that has every topic.
type sizeLimit int

func (l sizeLimit) Prepare(string) (int, error) { return int(l), nil }
func (l sizeLimit) MaxDeadSize() int            { return int(l) }
