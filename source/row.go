package source

import (
	"strings"
	"time"
)

// A Kind says how a column's values are spelled. Both databases, by log and by
// query, give the same spelling, so nothing downstream knows where a row is from.
type Kind string

// The kinds of column.
const (
	Text    Kind = "text"    // UTF-8 if the server kept its word; also every type not named below
	Integer Kind = "integer" // decimal digits, perhaps after a minus sign
	Number  Kind = "number"  // a decimal or a float as SELECT gives it, which may be NaN
	Bool    Kind = "bool"    // "t" or "f"
	JSON    Kind = "json"    // valid JSON, exactly as SELECT gives it
	Binary  Kind = "binary"  // the bytes themselves
	// Instant is "2006-01-02 15:04:05.999999" in UTC, perhaps followed by "+00".
	// It can also be what is no time at all: "infinity", a year BC, a zero date.
	Instant Kind = "instant"
	// WallTime is spelled like an Instant, or as a date alone, in a zone that the database does not know.
	WallTime Kind = "wall_time"
)

// IsNumeric reports whether k is Integer or Number.
func (k Kind) IsNumeric() bool { return k == Integer || k == Number }

// IsTime reports whether k is Instant or WallTime.
func (k Kind) IsTime() bool { return k == Instant || k == WallTime }

// A Column is one column of a Table.
type Column struct {
	Name string
	Kind Kind
	// Unreadable says why the log cannot give this column's values, as in
	// "is a generated column". It is empty for nearly every column.
	Unreadable string

	// These are known only for the tables of a Catalog.
	Type       string // as the database names it, without a length
	NotNull    bool
	HasDefault bool
}

// A Table is one layout of a table. It never changes: after a schema change,
// rows point to a new Table, so the pointer tells when to set up a mapping anew.
type Table struct {
	Schema, Name string // on MySQL the schema is the database
	Columns      []Column
	// Messages is set for a table that only stands for messages in the log, and cannot be queried.
	Messages bool

	// These are known only for the tables of a Catalog.
	PrimaryKey    []int // indexes into Columns
	EstimatedRows int64
}

// String returns the qualified name, which identifies the table within its source.
func (t *Table) String() string { return t.Schema + "." + t.Name }

// Named returns a table that has only a qualified name.
func Named(qualified string) *Table {
	schema, name, _ := strings.Cut(qualified, ".")
	return &Table{Schema: schema, Name: name}
}

// MessageContent is the column that holds a message.
const MessageContent = "content"

// ColumnNames returns the names of all the columns.
func (t *Table) ColumnNames() (names []string) {
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the index of the column for the first of the names that has
// one, or -1. Case and underscores matter only to choose between look-alikes.
func (t *Table) Find(names ...string) int {
	for _, name := range names {
		found := -1
		for i, c := range t.Columns {
			if c.Name == name {
				return i
			}
			if found < 0 && fold(c.Name) == fold(name) {
				found = i
			}
		}
		if found >= 0 {
			return found
		}
	}
	return -1
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// A Row is one committed insert. It and its values are borrowed: the reader
// reuses them as soon as Emit returns.
type Row struct {
	Table     *Table
	Values    [][]byte  // one for each column; nil is NULL
	Committed time.Time // for a row read by query, the time of reading
	// Behind is set when more rows are known to be waiting, so that a larger
	// batch is worth more than a sooner one.
	Behind bool
	// Transaction is PostgreSQL's id of the one that inserted a row from the log, and otherwise 0.
	Transaction uint32
}

// BehindAfter is the age at which a commit in the log makes its rows Behind.
const BehindAfter = 100 * time.Millisecond
