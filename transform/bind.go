package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// New sets up the mapping for one layout of a table. It reports all its
// problems at once, and uses neither env.Topics nor env.Schemas.
func New(table *source.Table, opts Options, env Env) (*Mapping, error) {
	m := &Mapping{
		env: env, opts: opts.normalized(), table: table,
		defaults: [partCount][]byte{key: []byte(table.Name), schemaVersion: []byte("1.0"), origin: []byte(env.Source)},
		idPrefix: idPrefix(env.Source, table),
		topics:   map[string]*topic{},
	}
	b := binder{m: m}
	for _, p := range opts.Problems() {
		b.report(p)
	}
	for p := range partCount {
		if setting := m.opts.Columns.of(p); checkSetting("", setting) == nil {
			m.exprs[p] = b.bindPart(p, setting)
		}
	}
	b.bindTime()

	b.partsKnown = true
	m.when = b.bindCondition(m.opts.When)
	m.routes = append(m.routes, route{topic: b.bindTopic(m.opts.Topic)})
	for _, r := range m.opts.Routes {
		m.routes = append(m.routes, b.bindRoute(r))
	}
	for _, h := range m.opts.Headers {
		if h.check() == nil {
			m.headers = append(m.headers, namedHeader{h.Name, b.bindSetting(setting{"headers." + h.Name, h.From})})
		}
	}
	if err := errors.Join(b.problems...); err != nil {
		return nil, err
	}
	return m, nil
}

// A binder ties options to the columns of a table. Its methods return nil for
// what has been reported as a problem, by them or by Options.Problems.
type binder struct {
	m        *Mapping
	problems []error
	// partsKnown is set for what is evaluated after the parts, and so may name them.
	partsKnown bool
}

// A setting is the option being bound, for messages.
type setting struct {
	key, value string
}

// yaml returns the line that gives the option another value.
func (s setting) yaml(value string) string {
	if block, name, nested := strings.Cut(s.key, "."); nested {
		return fmt.Sprintf("`%s: {%s: %q}`", block, name, value)
	}
	return fmt.Sprintf("`%s: %q`", s.key, value)
}

func (b *binder) report(p *problem.Problem) {
	p.Cause = fmt.Sprintf("table %s: %s", b.m.table, p.Cause)
	b.problems = append(b.problems, p)
}

// askFor reports p, with the fix of writing another value for s.
func (b *binder) askFor(s setting, example string, p *problem.Problem) {
	b.report(p.WithFix("in the table's settings, write %s; its columns are %s", s.yaml(example), strings.Join(b.m.table.ColumnNames(), ", ")))
}

func (b *binder) bindPart(p part, configured string) (x expr) {
	s, spec, t := setting{"columns." + p.String(), configured}, partSpecs[p], b.m.table
	switch usual := t.Find(spec.columns...); {
	case strings.EqualFold(configured, "none") && t.Find(configured) < 0 && !spec.required:
	case configured != "":
		x = b.bindSetting(s)
	case t.Messages && p != published && p != headerObject:
		if s.value = usualMembers(spec.columns); p == payload {
			s.value += " ?? " + source.MessageContent
		}
		x = b.bindSetting(s)
	case usual >= 0:
		x = asExpr(b.bindColumn(s, usual))
	case spec.required:
		b.askFor(s, "COLUMN", problem.New("no column holds the %s: none is named %s", p, strings.Join(spec.columns, " or ")))
	}
	if x == nil {
		return nil
	}
	options := optionsOf(x)
	for i, option := range options {
		f, isField := option.(*field)
		if p == published && (!isField || f.path != "" || len(options) > 1) {
			b.askFor(s, "COLUMN", problem.New("the published mark is a whole column, which %s is not", x))
			return nil
		}
		if !isField {
			continue
		}
		if misfit := b.fit(p, f); misfit != nil {
			b.askFor(s, "COLUMN", misfit)
			return nil
		}
		if p == payload {
			b.m.markPayload(f, i == len(options)-1)
		}
	}
	return x
}

// usualMembers returns the setting that looks for a part in the JSON of a log message.
func usualMembers(names []string) string {
	var paths []string
	for _, name := range names {
		first, second, compound := strings.Cut(name, "_")
		if paths = append(paths, source.MessageContent+"."+name); compound {
			paths = append(paths, source.MessageContent+"."+first+strings.ToUpper(second[:1])+second[1:], source.MessageContent+"."+first+second)
		}
	}
	return strings.Join(paths, " ?? ")
}

// fit returns what keeps f from ever serving as p.
func (b *binder) fit(p part, f *field) *problem.Problem {
	switch {
	case p == payload && b.m.opts.PayloadEncoding == encodingJSON && !canHoldJSON(f.kind), p == headerObject && !canHoldJSON(f.kind):
		return problem.New("the %s is JSON, which %s (%s) cannot hold", p, f, f.kind)
	case p == timestamp && f.path == "" && (f.kind == source.Bool || f.kind == source.Binary):
		return problem.New("the timestamp is a time, a number or text, which %s (%s) is not", f, f.kind)
	}
	return nil
}

func canHoldJSON(k source.Kind) bool {
	return k == source.JSON || k == source.Text || k == source.Binary
}

// bindSetting binds a value of Columns or of Headers, whose syntax has been checked.
func (b *binder) bindSetting(s setting) expr {
	var options firstOf
	for _, text := range splitOptions(s.value) {
		switch constant, isConstant := parseConstant(text); {
		case isConstant:
			options = append(options, literal(constant))
		case isTemplate(text):
			options = append(options, b.bindTemplate(s, text))
		default:
			options = append(options, b.bindName(s, text))
		}
	}
	switch {
	case slices.Contains(options, nil):
		return nil
	case len(options) == 1:
		return options[0]
	}
	return options
}

// bindTemplate binds a template whose syntax has been checked.
func (b *binder) bindTemplate(s setting, text string) *template {
	t := &template{text: text}
	segments, _ := parseTemplate(text)
	for _, seg := range segments {
		var term expr = literal(seg.text)
		if seg.isName {
			term = b.bindName(s, seg.text)
		}
		if len(seg.filters) > 0 {
			term = &filtered{term, seg.filters}
		}
		t.terms = append(t.terms, term)
	}
	return t
}

// bindName binds what braces, a condition or a setting may name.
func (b *binder) bindName(s setting, name string) expr {
	if p, ok := namedPart(name); ok && b.partsKnown {
		return p
	}
	if name == "source_name" && (b.partsKnown || isTemplate(s.value) || b.m.table.Find(name) < 0) {
		return literal(b.m.env.Source)
	}
	if name == "table_name" && b.m.table.Find(name) < 0 {
		return literal(b.m.table.Name)
	}
	return asExpr(b.bindField(s, name))
}

// asExpr keeps a nil field from becoming an expr that is not nil.
func asExpr(f *field) expr {
	if f == nil {
		return nil
	}
	return f
}
