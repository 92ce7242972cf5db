package transform

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cdc/cdc/internal/jsonscan"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// An expr finds a value in a row. If the row is at fault, it tells the event
// so and gives NULL. String names the expr in messages.
type expr interface {
	eval(*event) value
	fmt.Stringer
}

// A value is spelled as its kind says. It is NULL when data is nil.
type value struct {
	kind source.Kind
	data []byte
}

// A field is a column, or a member of the JSON in a column or in the payload.
type field struct {
	name  string // the column's name, and the path as the user wrote it
	index int    // of the column, or inPayload
	kind  source.Kind
	path  string   // empty for the whole column
	steps []string // of the path

	// For the payload.
	wantJSON bool // a whole column must hold JSON too
	needed   bool // a missing member is a fault
	unquote  bool // a JSON string gives its text
}

const inPayload = -1

func (f *field) String() string {
	if f.path != "" {
		return "path " + f.name
	}
	return "column " + f.name
}

func (f *field) eval(e *event) value {
	v := f.find(e)
	if f.unquote && v.kind == source.JSON {
		return value{source.Text, e.spell(f, v)}
	}
	return v
}

func (f *field) find(e *event) value {
	var data []byte
	if f.index == inPayload {
		data = payload.eval(e).data
	} else {
		data = e.row.Values[f.index]
	}
	if data == nil || (f.path == "" && !f.wantJSON) {
		return value{f.kind, data}
	}
	if f.kind != source.JSON && !e.holdsJSON(f.index) {
		return value{}
	}
	if f.path == "" {
		return value{source.JSON, data}
	}
	member := jsonscan.Find(data, f.steps)
	if member == nil {
		if f.needed {
			e.fail(problem.New("the payload is missing: there is nothing at %s", f).
				WithFix("write that member in every row, if only as null, or correct columns.payload"))
		}
		return value{}
	}
	return value{source.JSON, member}
}

// holdsJSON checks a text or binary column. The payload and the paths into it share one check.
func (e *event) holdsJSON(column int) bool {
	if column == e.checked {
		return true
	}
	if !isJSON(e.row.Values[column]) {
		e.failPayload(&field{name: e.row.Table.Columns[column].Name})
		return false
	}
	e.checked = column
	return true
}

// isJSON goes by JSON's grammar, which allows duplicate names and escapes of
// lone surrogates. To jsontext those escapes are invalid UTF-8, so the bytes
// are checked apart.
func isJSON(data []byte) bool {
	return utf8.Valid(data) &&
		jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// A literal is the same text for every row.
type literal []byte

func (l literal) String() string    { return strconv.Quote(string(l)) }
func (l literal) eval(*event) value { return value{source.Text, l} }

// As an expr, a part is what has been read for it.
func (p part) eval(e *event) value {
	if e.parts[p] == nil && e.fault != nil && p != tags && p != traceparent {
		e.doubtful = true
	}
	return value{source.Text, e.parts[p]}
}

// A firstOf is the first of its options that is neither NULL nor empty.
type firstOf []expr

func (options firstOf) String() string {
	names := make([]string, len(options))
	for i, x := range options {
		names[i] = x.String()
	}
	return strings.Join(names, ", or else ")
}

func (options firstOf) eval(e *event) (blank value) {
	for _, x := range options {
		v := x.eval(e)
		if text := string(v.data); text != "" && (v.kind != source.JSON || text != "null" && text != `""`) {
			return v
		}
		if v.data != nil {
			blank = v
		}
	}
	return blank
}

func optionsOf(x expr) []expr {
	if options, ok := x.(firstOf); ok {
		return options
	}
	return []expr{x}
}

// fieldsOf yields the fields that x is made from.
func fieldsOf(x expr) iter.Seq[*field] {
	return func(yield func(*field) bool) { walkFields(x, yield) }
}

func walkFields(x expr, yield func(*field) bool) (more bool) {
	var inner []expr
	switch x := x.(type) {
	case *field:
		return yield(x)
	case *filtered:
		return walkFields(x.expr, yield)
	case *template:
		inner = x.terms
	case firstOf:
		inner = x
	}
	return !slices.ContainsFunc(inner, func(x expr) bool { return !walkFields(x, yield) })
}

// A template joins the texts of its terms, and is NULL when any of them is.
type template struct {
	text  string
	terms []expr // none is a template, so none uses the event's buffer
}

func (t *template) String() string { return "template " + strconv.Quote(t.text) }

func (t *template) eval(e *event) value {
	start := len(e.buf)
	for _, term := range t.terms {
		if e.spell(term, term.eval(e)) == nil {
			return value{}
		}
	}
	return value{source.Text, e.buf[start:]}
}

// text returns what x finds as text, or nil for NULL.
func (e *event) text(x expr) []byte {
	if x == nil {
		return nil
	}
	return e.spell(x, x.eval(e))
}

// spell appends v, which x found, to the buffer as text. It returns that text, or nil for NULL.
func (e *event) spell(x expr, v value) []byte {
	if v.kind == source.JSON {
		v.data = bytes.TrimSpace(v.data)
	}
	start := len(e.buf)
	switch {
	case v.data == nil, v.kind == source.JSON && (len(v.data) == 0 || string(v.data) == "null"):
		return nil
	case v.kind == source.JSON && v.data[0] == '"':
		var err error
		if e.buf, err = jsontext.AppendUnquote(e.buf, v.data); err != nil {
			e.failUTF8(x)
			return nil
		}
	case v.kind == source.Binary && len(v.data) == uuidSize:
		e.buf = appendUUID(e.buf, v.data)
	case v.kind == source.Instant && lacksOffset(v.data):
		e.buf = append(append(e.buf, v.data...), "+00"...) // so that it stays an instant within a template
	default:
		e.buf = append(e.buf, v.data...)
	}
	return e.buf[start:]
}

// lacksOffset tells MySQL's spelling of an instant from PostgreSQL's, and from words such as "infinity".
func lacksOffset(instant []byte) bool {
	return len(instant) > 0 && isDigit(instant[len(instant)-1]) && !bytes.HasSuffix(instant, []byte("+00"))
}
