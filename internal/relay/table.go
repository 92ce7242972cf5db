package relay

import (
	"errors"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// AfterPublish says what becomes of a row once it is durable in the sink.
type AfterPublish string

// What can become of a row.
const (
	Keep   AfterPublish = "keep"
	Mark   AfterPublish = "mark"
	Delete AfterPublish = "delete"
)

// TableOptions describes one table, or all that match a pattern.
type TableOptions struct {
	Name         string
	Mapping      transform.Options
	AfterPublish AfterPublish
	// Retain is how long a marked row stays, or 0 for ever.
	Retain time.Duration
}

// A table is one that the database has now.
type table struct {
	*source.Table
	options TableOptions
	mapping *transform.Mapping // to ask about the table; rows go through the attempt's own
}

func (t *table) cleansUp() bool {
	return t.options.AfterPublish == Mark || t.options.AfterPublish == Delete
}

// checkCleanup fails unless the table has what its after_publish needs.
func (t *table) checkCleanup(polled bool) error {
	if !t.cleansUp() {
		return nil
	}
	var errs []error
	unusable := func(i int) bool { return t.Columns[i].Unreadable != "" }
	if len(t.PrimaryKey) == 0 || slices.ContainsFunc(t.PrimaryKey, unusable) {
		errs = append(errs, problem.New("%s has no primary key that cdc can read, by which to %s a row", t, t.options.AfterPublish).
			WithFix("give it one of plain columns"))
	}
	if t.options.AfterPublish == Mark {
		errs = append(errs, t.checkMark())
	}
	if mark := t.mapping.PublishedColumn(); mark >= 0 && (polled || t.options.AfterPublish == Mark) {
		errs = append(errs, t.checkUnmarked(t.Columns[mark]))
	}
	return errors.Join(errs...)
}

// checkUnmarked fails unless a new row can count as unpublished.
func (t *table) checkUnmarked(mark source.Column) error {
	const without = "or set `columns: {published: none}` and `after_publish: delete`"
	switch {
	case mark.Kind == source.Bool || mark.Kind == source.Integer:
	case !mark.Kind.IsTime():
		return problem.New("the mark %s of %s is %s, and neither a time nor a flag", mark.Name, t, mark.Kind).
			WithFix("mark rows in a nullable time, a boolean or an integer, %s", without)
	case mark.NotNull || mark.HasDefault:
		return problem.New("the mark %s of %s is NOT NULL or has a default, so every row would count as published", mark.Name, t).
			WithFix("make it nullable, without a default, %s", without)
	}
	return nil
}

func (t *table) checkMark() error {
	mark := t.mapping.PublishedColumn()
	if mark < 0 {
		return problem.New("%s has no published_at column in which to mark a row", t).
			WithFix("add a nullable time of that name, name another with `columns: {published: COLUMN}`, or set `after_publish: delete`")
	}
	switch c := t.Columns[mark]; {
	case slices.Contains(t.PrimaryKey, mark):
		return problem.New("the mark %s is part of the primary key of %s, so marking a row could move it and publish it again", c.Name, t).
			WithFix("mark rows in another column")
	case c.Kind == source.WallTime:
		_, err := t.mapping.Zone(mark)
		return err
	case c.Kind != source.Instant && t.options.Retain > 0:
		return problem.New("retain needs to know when a row was marked, and %s of %s is only a flag", c.Name, t).
			WithFix("mark rows in a nullable time, or remove retain")
	}
	return nil
}

// markAt returns the value that marks a row as published at a time.
func (t *table) markAt(at time.Time) []byte {
	mark, zone := t.mapping.PublishedColumn(), time.UTC
	switch t.Columns[mark].Kind {
	case source.Bool, source.Integer:
		return []byte("1")
	case source.WallTime:
		zone, _ = t.mapping.Zone(mark) // checkMark has asked
	}
	return at.In(zone).AppendFormat(nil, "2006-01-02 15:04:05.000000")
}

// cleanup returns the change that after_publish asks for.
func (t *table) cleanup(keys []source.Key) source.Change {
	change := source.Change{Table: t.Table, Keys: keys}
	if t.options.AfterPublish == Mark {
		change.Mark, change.Value, change.Where = t.mapping.PublishedColumn(), t.markAt(time.Now()), t.unmarked()
	}
	return change
}

func (t *table) undone() error {
	return problem.New("a row of %s is still unpublished after cdc has %s it", t, map[AfterPublish]string{Mark: "marked", Delete: "deleted"}[t.options.AfterPublish]).
		WithFix("remove the trigger or rule that undoes that, or give the table a primary key that is not a float")
}

// unmarked returns the condition for the rows that are still to be published.
func (t *table) unmarked() []source.Condition {
	if mark := t.mapping.PublishedColumn(); mark >= 0 {
		return []source.Condition{source.Unmarked(t.Table, mark)}
	}
	return nil
}

// order returns the columns that come nearest to commit order, which a table
// does not record: an integer key, else the event's time, else the primary key.
// It reports whether they tell every row from every other.
func (t *table) order() (columns []int, unique bool) {
	numeric := func(i int) bool { return t.Columns[i].Kind.IsNumeric() }
	id, at := t.Find("id"), t.mapping.TimeColumn()
	switch {
	case id >= 0 && numeric(id):
		columns = []int{id}
	case len(t.PrimaryKey) > 0 && !slices.ContainsFunc(t.PrimaryKey, func(i int) bool { return !numeric(i) }):
	case at >= 0:
		columns = []int{at}
	}
	key := t.PrimaryKey
	if len(key) == 0 && t.mapping.IDColumn() >= 0 {
		key = []int{t.mapping.IDColumn()} // rows with the same id are the same event
	}
	for _, i := range key {
		if t.Columns[i].Unreadable != "" || t.Columns[i].Kind == source.JSON {
			return columns, false // its values, as read, would not compare as the database sorts them
		}
		if !slices.Contains(columns, i) {
			columns = append(columns, i)
		}
	}
	return columns, len(key) > 0
}

// newest returns the scan for the last few rows.
func (t *table) newest(rows int) source.Scan {
	order, _ := t.order()
	return source.Scan{Table: t.Table, Order: order, Descending: true, Limit: rows}
}

func (t *table) names(columns []int) (names []string) {
	for _, i := range columns {
		names = append(names, t.Columns[i].Name)
	}
	return names
}
