package draft

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/source"
)

// A sample is some rows of a table, by column and by member of the JSON in a column.
type sample struct {
	table  *source.Table
	rows   int
	size   int
	fields []*field // the columns first
	newest map[*field]string
}

// A field is a column or a path.
type field struct {
	setting string
	name    string // its last step, in lower case and without punctuation
	parent  *field // nil for a column
	kind    source.Kind
	values  []gjson.Result // those that are not NULL; a column's are strings
}

const (
	sampleRows = 200
	sampleSize = 16 << 20
	maxFields  = 2000
	maxDepth   = 2
)

var (
	punctuation = regexp.MustCompile(`[^a-z0-9]`)
	plainStep   = regexp.MustCompile(`^[\w$@-]+$`)
)

func fold(name string) string { return punctuation.ReplaceAllString(strings.ToLower(name), "") }

// takeSample reads the first of some like tables that has rows.
func takeSample(ctx context.Context, db source.Database, tables []*source.Table) (s *sample, err error) {
	for _, t := range tables {
		s = &sample{table: t, newest: map[*field]string{}}
		for _, c := range t.Columns {
			s.fields = append(s.fields, &field{setting: c.Name, name: fold(c.Name), kind: c.Kind})
		}
		if err = source.Query(ctx, db, source.Scan{Table: t, Order: t.PrimaryKey, Descending: true, Limit: sampleRows}, s.add); err != nil || s.rows > 0 {
			break
		}
	}
	if clock := s.clock(); err == nil && clock != nil && clock.kind == source.WallTime {
		// It may take a sort of the whole table, and is only a hint.
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		i := slices.Index(s.fields, clock)
		_ = source.Query(ctx, db, source.Scan{Table: s.table, Only: []int{i}, Order: []int{i}, Descending: true, Limit: 1}, func(row *source.Row) error {
			s.newest[clock] = string(row.Values[i])
			return nil
		})
	}
	return s, err
}

func (s *sample) add(row *source.Row) error {
	if s.size > sampleSize {
		return nil
	}
	s.rows++
	for i, value := range row.Values {
		if value == nil {
			continue
		}
		column, text := s.fields[i], string(value)
		column.values, s.size = append(column.values, gjson.Result{Type: gjson.String, Str: text}), s.size+len(text)
		if gjson.Valid(text) {
			s.addMembers(column, gjson.Parse(text), 1)
		}
	}
	return nil
}

func (s *sample) addMembers(parent *field, object gjson.Result, depth int) {
	if depth > maxDepth || !object.IsObject() {
		return
	}
	for name, value := range object.All() {
		setting := parent.setting + "." + name.Str
		i := slices.IndexFunc(s.fields, func(f *field) bool { return f.setting == setting })
		if value.Type == gjson.Null || !plainStep.MatchString(name.Str) || i < 0 && len(s.fields) >= maxFields {
			continue
		}
		if i < 0 {
			i, s.fields = len(s.fields), append(s.fields, &field{setting: setting, name: fold(name.Str), parent: parent, kind: source.JSON})
		}
		s.fields[i].values = append(s.fields[i].values, value)
		s.addMembers(s.fields[i], value, depth+1)
	}
}

// column returns the first that has one of the names, or nil.
func (s *sample) column(names ...string) *field {
	if i := s.table.Find(names...); i >= 0 {
		return s.fields[i]
	}
	return nil
}

// member returns the first path that every row has, and that suits.
func (s *sample) member(suits func(*field) bool) *field {
	for _, f := range s.fields {
		if f.parent != nil && len(f.values) == s.rows && suits(f) {
			return f
		}
	}
	return nil
}

func (f *field) all(hold func(gjson.Result) bool) bool {
	return !slices.ContainsFunc(f.values, func(v gjson.Result) bool { return !hold(v) })
}

func (f *field) isScalar() bool {
	return f.all(func(v gjson.Result) bool { return v.Type == gjson.String || v.Type == gjson.Number })
}

func (f *field) distinct() int {
	seen := map[string]bool{}
	for _, v := range f.values {
		seen[v.String()] = true
	}
	return len(seen)
}
