package source

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// A Key is a row's values in some columns. A nil value is NULL.
type Key [][]byte

// Key returns a copy of the row's values in some columns.
func (r *Row) Key(columns []int) Key {
	key := make(Key, len(columns))
	for k, i := range columns {
		key[k] = bytes.Clone(r.Values[i])
	}
	return key
}

// A Scan is a query for rows of one table.
type Scan struct {
	Table      *Table
	Only       []int // if set, the other columns come as NULL
	Where      []Condition
	Order      []int
	Descending bool
	From       Key  // if set, only rows that come after it,
	Inclusive  bool // or that are level with it
	Through    Key  // if set, no rows that come after it
	Limit      int  // 0 for all
}

// A Dialect is what differs between databases in the SQL for one table.
type Dialect struct {
	Table     string                                // the quoted name
	Select    func(column int) string               // gives the column as its Kind is spelled
	Compare   func(column int) string               // stands for the column in a condition or an order
	Value     func(column int, value []byte) string // a placeholder or a literal
	NullsLast bool
}

// SQL returns the query. It leaves NULLs where the database sorts them, so that an index can serve it.
func (s Scan) SQL(d Dialect) string {
	var columns, order []string
	for i := range s.Table.Columns {
		if columns = append(columns, "NULL"); s.Only == nil || slices.Contains(s.Only, i) {
			columns[i] = d.Select(i)
		}
	}
	conditions := slices.Clone(s.Where)
	if s.From != nil {
		conditions = append(conditions, func(d Dialect) string { return d.after(s.Order, s.From, s.Inclusive) })
	}
	if s.Through != nil {
		conditions = append(conditions, func(d Dialect) string { return d.after(s.Order, s.Through, false) + " IS NOT TRUE" })
	}
	for _, i := range s.Order {
		term := d.Compare(i)
		if s.Descending {
			term += " DESC"
		}
		order = append(order, term)
	}

	sql := "SELECT " + strings.Join(columns, ", ") + " FROM " + d.Table + d.Where(conditions...)
	if len(order) > 0 {
		sql += " ORDER BY " + strings.Join(order, ", ")
	}
	if s.Limit > 0 {
		sql += fmt.Sprint(" LIMIT ", s.Limit)
	}
	return sql
}
