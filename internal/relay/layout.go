package relay

import (
	"slices"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// A layout is what it takes to publish the rows of one source.Table.
type layout struct {
	*transform.Mapping
	// These are set if the rows are to be cleaned up.
	table    string
	key      []int
	keyNames []string
	// And these if they are polled.
	digested      []int
	digestedNames []string
}

// layoutOf sets up a new layout of a table in place of the last one.
func (a *attempt) layoutOf(t *source.Table) (*layout, error) {
	if l := a.layouts[t]; l != nil {
		return l, nil
	}
	options, _ := a.plan.optionsFor(t)
	mapping, err := transform.New(t, options.Mapping, a.rowEnv)
	if err != nil {
		return nil, err
	}
	l := &layout{Mapping: mapping, table: t.String()}
	if current := a.plan.find(l.table); current != nil && current.cleansUp() {
		l.keyNames = current.names(current.PrimaryKey)
		for _, name := range l.keyNames {
			l.key = append(l.key, t.Find(name))
		}
		if slices.Contains(l.key, -1) {
			return nil, problem.New("the log has rows of %s from before it had its present primary key", t).
				WithFix("set `after_publish: keep` until the source has caught up")
		}
		if a.plan.poll { // and so reads the tables as they were planned
			l.digested = current.identity()
			l.digestedNames = current.names(l.digested)
		}
	}
	for old := range a.layouts {
		if old.String() == l.table {
			delete(a.layouts, old)
		}
	}
	a.layouts[t] = l
	return l, nil
}

// note adds a row to the clean-ups, and returns by how much that has grown them.
func (l *layout) note(cleanups *[]checkpoint.Cleanup, row *source.Row) (size int) {
	i := len(*cleanups) - 1
	for i >= 0 && (*cleanups)[i].Table != l.table {
		i--
	}
	if i < 0 {
		i, *cleanups = len(*cleanups), append(*cleanups, checkpoint.Cleanup{Table: l.table, Columns: l.keyNames, Digested: l.digestedNames})
	}
	c := &(*cleanups)[i]
	before := c.Size()
	for _, column := range l.key {
		c.AddValue(row.Values[column])
	}
	if l.digested != nil {
		d := digestOf(row, l.digested)
		c.Digests = append(c.Digests, d[:]...)
	}
	if n := len(c.Transactions); row.Transaction != 0 && (n == 0 || c.Transactions[n-1] != row.Transaction) {
		c.Transactions = append(c.Transactions, row.Transaction)
	}
	return c.Size() - before
}
