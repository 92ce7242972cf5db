package transform

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// Problems yields all that is wrong with o whatever the table, each with the
// key at fault, such as "columns.key" or "routes.0.when".
func (o Options) Problems() iter.Seq2[string, *problem.Problem] {
	return func(yield func(string, *problem.Problem) bool) {
		more := true
		o.normalized().check(func(key string, bad *problem.Problem) {
			more = more && (bad == nil || yield(key, bad))
		})
	}
}

// check calls report for each key, with nil for one that is right.
func (o Options) check(report func(key string, bad *problem.Problem)) {
	for p := range partCount {
		report("columns."+p.String(), checkSetting("columns."+p.String(), o.Columns.of(p)))
	}
	for _, c := range o.choices() {
		if !slices.Contains(c.among, *c.value) {
			report(c.key, problem.New("%s cannot be %.64q", c.key, *c.value).WithFix("write %s", strings.Join(c.among, " or ")))
		}
	}
	if o.Tombstones != noTombstones && o.Format != formatRaw {
		report("tombstones", problem.New("tombstones need the format raw, and it is %s", o.Format).WithFix("add `format: raw`, or remove tombstones"))
	}
	report("time_zone", checkZone(o.TimeZone))
	report("time_format", checkTimeFormat(o.TimeFormat))
	report("when", checkCondition(o.When))
	report("topic", CheckTopicTemplate(o.Topic, CheckTopic))
	for i, r := range o.Routes {
		r.check(func(key string, bad *problem.Problem) { report(fmt.Sprint("routes.", i, key), bad) })
	}
	for _, h := range o.Headers {
		report("headers", h.check())
	}
}

func (r Route) check(report func(key string, bad *problem.Problem)) {
	report(".when", checkCondition(r.When))
	switch {
	case r.Topic != "":
		report(".topic", CheckTopicTemplate(r.Topic, CheckTopic))
	case len(r.Tags) == 0:
		report("", problem.New("the route does nothing").WithFix("give it a topic, tags or both"))
	}
	for _, tag := range r.Tags {
		if tag == "" || tag != strings.TrimSpace(tag) || strings.Contains(tag, ",") {
			report(".tags", problem.New("a tag cannot be %.64q", tag).WithFix("write tags that are not empty, without commas or spaces around them"))
		}
	}
}

func (h Header) check() *problem.Problem {
	if h.Name == "" || strings.TrimSpace(h.From) == "" {
		return problem.New("the header %.64q lacks a name or a value", h.Name).WithFix("write `headers: {NAME: COLUMN}`")
	}
	return checkSetting("the header "+h.Name, h.From)
}

func checkSetting(key, setting string) *problem.Problem {
	for _, option := range splitOptions(setting) {
		if _, constant := parseConstant(option); constant || !isTemplate(option) {
			continue
		}
		if _, err := parseTemplate(option); err != nil {
			return problem.New("%s: the template %q %v", key, option, err).
				WithFix(`put one column or path in each pair of braces, as in "{tenant}-{id}", and double a brace that stands for itself`)
		}
	}
	return nil
}

func checkCondition(text string) *problem.Problem {
	if _, err := parseCondition(text); err != nil {
		return problem.New("when: %v", err).WithFix(`write a condition such as payload.total >= 1000 && event_type != "ping"`)
	}
	return nil
}
