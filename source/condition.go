package source

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// A Condition spells a part of a WHERE clause.
type Condition func(Dialect) string

// Where returns the clause for all the conditions, after a space, or nothing for none.
func (d Dialect) Where(conditions ...Condition) string {
	var clause strings.Builder
	word := " WHERE "
	for _, c := range conditions {
		clause.WriteString(word + c(d))
		word = " AND "
	}
	return clause.String()
}

// Unmarked is the condition that a row is not marked as published: its mark is NULL, or a flag that is off.
func Unmarked(t *Table, mark int) Condition {
	return func(d Dialect) string {
		name := d.Compare(mark)
		off := map[Kind]string{Bool: "NOT " + name, Integer: name + " = 0"}[t.Columns[mark].Kind]
		switch {
		case off == "":
			return name + " IS NULL"
		case t.Columns[mark].NotNull:
			return off
		}
		return "(" + name + " IS NULL OR " + off + ")"
	}
}

// Below is the condition that a column is less than a value.
func Below(column int, value []byte) Condition {
	return func(d Dialect) string { return d.Compare(column) + " < " + d.Value(column, value) }
}

// Marked is the opposite of Unmarked, for a row that has been read.
func (r *Row) Marked(mark int) bool {
	off := map[Kind]string{Bool: "f", Integer: "0"}[r.Table.Columns[mark].Kind]
	return r.Values[mark] != nil && string(r.Values[mark]) != off
}

// NotBefore is the condition that a column of times is NULL, or has one at or after a time in UTC.
func NotBefore(t *Table, column int, at time.Time) Condition {
	return func(d Dialect) string {
		condition := d.Compare(column) + " >= " + d.Value(column, at.UTC().AppendFormat(nil, time.DateTime))
		if t.Columns[column].NotNull {
			return condition
		}
		return "(" + condition + " OR " + d.Compare(column) + " IS NULL)"
	}
}

// HoldsID is the condition that a column has an id, in any form in which its type could. Text that the type would refuse matches nothing.
func HoldsID(t *Table, column int, id string) Condition {
	var keys []Key
	c := t.Columns[column]
	parsed, notUUID := uuid.Parse(id)
	_, notInteger := strconv.ParseInt(id, 10, cmp.Or(map[string]int{"int2": 16, "int4": 32}[c.Type], 64))
	switch {
	case c.Kind == Binary && notUUID == nil:
		keys = []Key{{[]byte(id)}, {parsed[:]}}
	case c.Type == "uuid" && notUUID == nil:
		keys = []Key{{[]byte(parsed.String())}}
	case c.Kind == Binary, c.Kind.IsNumeric() && notInteger == nil, c.Kind == Text && c.Type != "uuid" && utf8.ValidString(id) && !strings.Contains(id, "\x00"):
		keys = []Key{{[]byte(id)}}
	}
	return Among([]int{column}, keys)
}

// Among is the condition that some columns hold one of the keys, in which there is no NULL.
func Among(columns []int, keys []Key) Condition {
	return func(d Dialect) string {
		if len(keys) == 0 {
			return "(false)"
		}
		var sql strings.Builder
		tuple := func(before string, spell func(i int) string) {
			for i := range columns {
				sql.WriteString(before)
				sql.WriteString(spell(i))
				before = ", "
			}
			sql.WriteByte(')')
		}
		tuple("(", func(i int) string { return d.Compare(columns[i]) })
		before := " IN (("
		for _, key := range keys {
			tuple(before, func(i int) string { return d.Value(columns[i], key[i]) })
			before = ", ("
		}
		return sql.String() + ")"
	}
}

// after is the condition that a row sorts after key. A plain row comparison
// would not do: it drops the rows that have a NULL.
func (d Dialect) after(columns []int, key Key, inclusive bool) string {
	if len(columns) == 0 {
		return fmt.Sprintf("(%t)", inclusive)
	}
	name := d.Compare(columns[0])
	later, level := name+" IS NOT NULL", name+" IS NULL"
	switch {
	case key[0] != nil:
		value := d.Value(columns[0], key[0])
		later, level = name+" > "+value, name+" = "+value
		if d.NullsLast {
			later += " OR " + name + " IS NULL"
		}
	case d.NullsLast:
		later = "false"
	}
	return "(" + later + " OR " + level + " AND " + d.after(columns[1:], key[1:], inclusive) + ")"
}
