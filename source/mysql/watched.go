package mysql

import (
	"bytes"
	"iter"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/column"
	"github.com/cdc/cdc/source/mysql/statement"
)

// watched is a reader's state for one table.
type watched struct {
	name       string
	followed          // as in the reader's position
	configured *table // nil for a table that is gone, or only counted

	tableMap []byte // that the decoder was made for
	decoder  *column.Decoder
	table    *source.Table
}

// watch makes the reader watch the tables of its position, and no others.
func (r *reader) watch() {
	old := r.watched
	r.watched = map[string]map[string]*watched{}
	for name, f := range r.at.Tables {
		schema, table := r.fold(f.Schema), r.fold(f.Name)
		w := old[schema][table]
		if w == nil {
			w = &watched{name: name, followed: f, configured: r.db.table(name)}
		}
		if r.watched[schema] == nil {
			r.watched[schema] = map[string]*watched{}
		}
		r.watched[schema][table] = w
	}
}

func (r *reader) fold(name string) string {
	if r.db.server.foldsCase {
		return strings.ToLower(name)
	}
	return name
}

func (r *reader) lookUp(schema, name []byte) *watched {
	if r.db.server.foldsCase {
		schema, name = bytes.ToLower(schema), bytes.ToLower(name)
	}
	return r.watched[string(schema)][string(name)]
}

// named yields the watched tables that a statement may name.
func (r *reader) named(s statement.Statement) iter.Seq[*watched] {
	return func(yield func(*watched) bool) {
		for _, t := range s.Tables {
			for schema, tables := range r.watched {
				for name, w := range tables {
					if r.mayBe(t.Schema, schema) && (t.Name == "" || r.mayBe(t.Name, name)) && !yield(w) {
						return
					}
				}
			}
		}
	}
}

// mayBe reports whether a name as typed may be a watched one. It is in its
// client's character set, which matters only beyond ASCII.
func (r *reader) mayBe(typed, name string) bool {
	return r.fold(typed) == name || !utf8.ValidString(typed) && utf8.RuneCountInString(name) != len(name)
}

// inForce reports whether the current transaction comes after the table's first scan.
func (r *reader) inForce(w *watched) bool {
	if w.Since == nil {
		return true
	}
	if w.Since.covers(r.db.server.uuid, r.dump.Place(), r.current.GTID) {
		return false
	}
	r.update(w, func(f *followed) { f.Since = nil })
	return true
}

// update changes what the position knows of a table.
func (r *reader) update(w *watched, change func(*followed)) {
	change(&w.followed)
	r.at.Tables, r.shared = maps.Clone(r.at.Tables), nil
	r.at.Tables[w.name] = w.followed
}
