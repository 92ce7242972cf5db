package source

import (
	"fmt"
	"strings"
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
