package relay

import (
	"context"
	"errors"
	"slices"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/schema"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// A plan is the configuration held against the database as it is now. Running,
// checking and resetting all begin with one, so they find the same problems.
type plan struct {
	name    string
	db      source.Database
	catalog *source.Catalog
	entries []TableOptions
	poll    bool
	tables  []*table // those that were found and could be mapped
}

// maxTables bounds a source's tables, each of which is in every checkpoint.
const maxTables = 1024

// makePlan returns all that is wrong, along with a plan if the database could
// be inspected at all. The caller closes the plan's database.
func (r *Relay) makePlan(ctx context.Context) (*plan, error) {
	db, err := r.Open(ctx)
	if err != nil {
		return nil, err
	}
	catalog, err := db.Inspect(ctx)
	if catalog == nil {
		db.Close()
		return nil, err
	}

	p, errs := &plan{name: r.Name, db: db, catalog: catalog, entries: r.Tables, poll: r.Poll}, []error{err}
	for entry, found := range catalog.Tables {
		for _, t := range found {
			errs = append(errs, p.add(t, r.Tables[entry], r.env(ctx, p)))
		}
	}
	if len(p.tables) > maxTables {
		errs = append(errs, problem.New("the source has %d tables, and the limit is %d", len(p.tables), maxTables).
			WithFix("divide them among several sources, with narrower patterns"))
	}
	return p, errors.Join(errs...)
}

func (p *plan) add(found *source.Table, options TableOptions, env transform.Env) error {
	if p.find(found.String()) != nil {
		return problem.New("the table %s is listed twice", found).WithFix("remove one of the two from `tables`")
	}
	mapping, err := transform.New(found, options.Mapping, env)
	if err != nil {
		return err
	}
	t := &table{Table: found, options: options, mapping: mapping}
	if err := t.checkCleanup(p.poll); err != nil {
		return err
	}
	p.tables = append(p.tables, t)
	return nil
}

// env returns what a mapping needs, apart from its topics. Schemas are looked up for as long as ctx lasts.
func (r *Relay) env(ctx context.Context, p *plan) transform.Env {
	env := transform.Env{Source: r.Name, ServerZone: p.catalog.Zone}
	if r.Broker != nil {
		env.Refuse = r.Broker.Rules().Refuse
	}
	if r.Schemas != nil {
		env.Schemas = schema.NewValidator(ctx, r.Schemas, r.RequireSchema)
	}
	return env
}

func (p *plan) patterns() (patterns []string) {
	for _, entry := range p.entries {
		if source.IsPattern(entry.Name) {
			patterns = append(patterns, entry.Name)
		}
	}
	return patterns
}

// optionsFor also knows a shard that is no longer there.
func (p *plan) optionsFor(t *source.Table) (options TableOptions, configured bool) {
	if current := p.find(t.String()); current != nil {
		return current.options, true
	}
	for _, entry := range p.entries {
		if source.Covered([]string{entry.Name}, t) {
			return entry, true
		}
	}
	return options, false
}

func (p *plan) cleansUp() bool { return slices.ContainsFunc(p.tables, (*table).cleansUp) }

func (p *plan) find(name string) *table {
	if i := slices.IndexFunc(p.tables, func(t *table) bool { return t.String() == name }); i >= 0 {
		return p.tables[i]
	}
	return nil
}

// topics returns the topics that do not depend on a row.
func (p *plan) topics() (topics []string) {
	for _, t := range p.tables {
		for _, topic := range t.mapping.FixedTopics() {
			if !slices.Contains(topics, topic) {
				topics = append(topics, topic)
			}
		}
	}
	return topics
}
