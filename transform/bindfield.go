package transform

import (
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

func (b *binder) bindColumn(s setting, index int) *field {
	c := b.m.table.Columns[index]
	if c.Unreadable != "" {
		b.askFor(s, "COLUMN", problem.New("%s cannot come from column %s, which %s", s.key, c.Name, c.Unreadable))
		return nil
	}
	if !slices.Contains(b.m.columns, index) {
		b.m.columns = append(b.m.columns, index)
	}
	return &field{name: c.Name, index: index, kind: c.Kind}
}

// bindField binds a column, or a column and a path.
func (b *binder) bindField(s setting, name string) *field {
	if i := b.m.table.Find(name); i >= 0 {
		return b.bindColumn(s, i)
	}
	column, path, _ := strings.Cut(name, ".")
	if i := b.m.table.Find(column); i >= 0 {
		return b.bindPath(s, b.bindColumn(s, i), path)
	}
	if column == "row" && path != "" { // which gets past a part of the same name
		return b.bindField(s, path)
	}
	// A path may start at the payload, wherever that is. The longer spelling gets past a column of that name.
	if path, ok := strings.CutPrefix(strings.TrimPrefix(name, "event."), "payload."); ok && s.key != "columns.payload" {
		if !b.m.opts.payloadIsJSON() {
			b.report(problem.New("%s has a path into the payload, whose encoding is %s", s.key, b.m.opts.PayloadEncoding).
				WithFix("use a column there, or set payload_encoding to json or base64-json"))
			return nil
		}
		return b.bindPath(s, &field{name: "payload", index: inPayload, kind: source.JSON}, path)
	}

	nearest := problem.Nearest(column, b.m.table.ColumnNames())
	p := problem.New("%s names the column %s, which is not there; the nearest is %s", s.key, column, nearest)
	b.askFor(s, strings.Replace(s.value, name, nearest+strings.TrimPrefix(name, column), 1), p)
	if s.key != "topic" && (name == s.value || s.key == "when") {
		p.Fix += ". Text that stands for itself goes between quotes, as in " + s.yaml(strings.Replace(s.value, name, Constant(name), 1))
	}
	return nil
}

// bindPath returns the member of parent at a dotted path.
func (b *binder) bindPath(s setting, parent *field, path string) *field {
	if parent == nil {
		return nil
	}
	steps := strings.Split(path, ".")
	switch {
	case !canHoldJSON(parent.kind):
		b.askFor(s, parent.name, problem.New("%s is a path into %s (%s), which cannot hold JSON", s.key, parent, parent.kind))
		return nil
	case slices.Contains(steps, ""):
		b.askFor(s, parent.name+".MEMBER", problem.New("%s has a dot with no name after it in %q", s.key, s.value))
		return nil
	}
	return &field{name: parent.name + "." + path, index: parent.index, kind: parent.kind, path: path, steps: steps}
}
