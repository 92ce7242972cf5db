package source

import (
	"context"
	"errors"
	"slices"
)

// An Editor is a connection of its own, outside any transaction, for polling
// and for clean-up. It may be used while its Database is reading the log.
type Editor interface {
	// Scan holds the table's lock until it returns, so each must not wait.
	Scan(ctx context.Context, scan Scan, each func(*Row) error) error
	// Columns returns the names of the columns that a table has now.
	Columns(context.Context, *Table) ([]string, error)
	// Apply commits a change. Rather than wait for a row's lock, and risk a
	// deadlock with the application, it fails with ErrBusy.
	Apply(context.Context, Change) error
	// Check fails if the account may not make such a change. It changes nothing.
	Check(context.Context, Change) error
	// MissingIndex returns the statement that creates an index for finding the
	// unmarked rows in some order, or "" if there is one for the mark.
	MissingIndex(ctx context.Context, t *Table, mark int, order []int) (string, error)
	Close()
}

// ErrBusy means that a change is worth trying again in a moment.
var ErrBusy = errors.New("another transaction is holding a row or the table")

// A Change marks or deletes some rows of a table.
type Change struct {
	Table *Table
	Keys  []Key // values of its primary key
	Where []Condition
	// Value is what to set the column Mark to, or nil to delete the rows.
	Mark  int
	Value []byte
	// Transactions inserted the rows. The log can have a commit before queries see it.
	Transactions []uint32
	// Accept, if set, is shown some columns of each row, which is left alone unless it
	// returns true. No other row can take the key between that and the change.
	Accept func(*Row) bool
	Shown  []int
}

// Narrow returns the change for only those rows that a scan finds, and that Accept accepts.
func (c Change) Narrow(ctx context.Context, scan func(context.Context, Scan, func(*Row) error) error) (Change, error) {
	rows := Scan{Table: c.Table, Only: slices.Concat(c.Table.PrimaryKey, c.Shown), Where: c.conditions()}
	c.Keys = nil
	err := scan(ctx, rows, func(row *Row) error {
		if c.Accept(row) {
			c.Keys = append(c.Keys, row.Key(c.Table.PrimaryKey))
		}
		return nil
	})
	return c, err
}

// Filter returns the WHERE clause that picks the rows.
func (c Change) Filter(d Dialect) string { return d.Where(c.conditions()...) }

func (c Change) conditions() []Condition {
	return append([]Condition{Among(c.Table.PrimaryKey, c.Keys)}, c.Where...)
}

// Privilege names what the change needs.
func (c Change) Privilege() string {
	if c.Value == nil {
		return "DELETE"
	}
	return "UPDATE"
}
