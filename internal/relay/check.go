package relay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// A Report is what Check found out about a source.
type Report struct {
	Source   string             `json:"source"`
	Server   string             `json:"server,omitempty"`
	Tables   []TableReport      `json:"tables"`
	Problems []*problem.Problem `json:"problems"`
	Warnings []*problem.Problem `json:"warnings"`
}

// A TableReport says where the parts of a table's events come from.
type TableReport struct {
	Name  string              `json:"name"`
	Parts []transform.Binding `json:"parts"`
	// Shards are the further tables that its pattern matches.
	Shards []string `json:"shards,omitempty"`
}

// Check finds all that would keep the source from running. It changes nothing.
func (r *Relay) Check(ctx context.Context) Report {
	report := Report{Source: r.Name, Tables: []TableReport{}, Problems: []*problem.Problem{}, Warnings: []*problem.Problem{}}
	p, err := r.makePlan(ctx)
	if p == nil {
		report.Add(err, r.Store.Check(ctx, r.Name, nil))
		return report
	}
	defer p.db.Close()
	storeErr := r.Store.Check(ctx, r.Name, p.topics())
	report.Add(err, storeErr)

	// Without the checkpoint, judge only what holds wherever the source may be.
	if storeErr == nil || problem.Lasting(storeErr) {
		_, _, err := r.survey(ctx, p)
		report.Add(err)
	} else if report.Add(p.checkEditing(ctx)); !p.poll {
		report.Add(p.db.Verify(ctx, p.catalog.Origin))
	}
	if r.Schemas != nil {
		_, err := r.Schemas.Types(ctx)
		report.Add(err)
	}

	report.Server = p.catalog.Server
	report.Warnings = append(report.Warnings, r.warnings(ctx, p)...)
	report.Warnings = append(report.Warnings, p.checkIndexes(ctx)...)
	for i, t := range p.tables {
		if i > 0 && t.options.Name == p.tables[i-1].options.Name {
			last := &report.Tables[len(report.Tables)-1]
			last.Shards = append(last.Shards, t.String())
			continue
		}
		report.Tables = append(report.Tables, TableReport{Name: t.String(), Parts: t.mapping.Describe()})
		report.Warnings = append(report.Warnings, p.checkClock(ctx, t)...)
	}
	return report
}

// Add lists each problem once, however many checks ran into it.
func (r *Report) Add(errs ...error) {
	for _, p := range problem.List(errors.Join(errs...)) {
		if !slices.ContainsFunc(r.Problems, func(known *problem.Problem) bool { return known.Cause == p.Cause }) {
			r.Problems = append(r.Problems, p)
		}
	}
}

// checkClock warns if the newest row lies in the future, the sign of a wrong
// time zone. It is only a hint, so it gives up on a table that is slow or closed to it.
func (p *plan) checkClock(ctx context.Context, t *table) (warnings []*problem.Problem) {
	if t.Messages {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_ = source.Query(ctx, p.db, t.newest(1), func(row *source.Row) error {
		if at, ok := t.mapping.Time(row); ok && time.Until(at) > 10*time.Minute {
			warnings = append(warnings, problem.New("the newest row of %s lies %v in the future", t, time.Until(at).Round(time.Minute)).
				WithFix("set the table's time_zone to the zone in which the application writes its times"))
		}
		return nil
	})
	return warnings
}

// checkIndexes warns of each table that a poll would read whole. What keeps it from looking is reported elsewhere.
func (p *plan) checkIndexes(ctx context.Context) (warnings []*problem.Problem) {
	if !p.poll {
		return nil
	}
	editor, err := p.db.Edit(ctx)
	if err != nil {
		return nil
	}
	defer editor.Close()
	for _, t := range p.tables {
		if mark := t.mapping.PublishedColumn(); mark >= 0 {
			order, _ := t.order()
			if create, _ := editor.MissingIndex(ctx, t.Table, mark, order); create != "" {
				warnings = append(warnings, problem.New("%s has no index for its unmarked rows, so each poll reads all of it", t).WithFix("%s", create))
			}
		}
	}
	return warnings
}
