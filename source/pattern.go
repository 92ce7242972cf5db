package source

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// IsPattern reports whether a configured name stands for any number of tables.
func IsPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// CheckPattern fails if a pattern cannot match anything.
func CheckPattern(pattern string) error {
	_, err := path.Match(pattern, "")
	return err
}

// Matches reports whether a pattern covers a table, by its own name or by its qualified one, in any case.
// A pattern without a schema is taken to be in the table's.
func Matches(pattern string, t *Table) bool {
	return matches(pattern, t.Name) || matchesQualified(pattern, t)
}

func matchesQualified(pattern string, t *Table) bool {
	return strings.Contains(pattern, ".") && matches(pattern, t.String())
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a bad pattern matches nothing
	return ok
}

// A Listed is a table of which only the name is known.
type Listed struct {
	Table
	Default bool // whether its name alone would find it
}

// Matching returns the tables that a pattern stands for, sorted by name.
func Matching(pattern string, all []Listed) (tables []*Table) {
	for i, t := range all {
		if t.Default && matches(pattern, t.Name) || matchesQualified(pattern, &t.Table) {
			tables = append(tables, &all[i].Table)
		}
	}
	slices.SortFunc(tables, func(a, b *Table) int { return strings.Compare(a.String(), b.String()) })
	return tables
}

// Resolve fills the catalog's Tables for the configured names and patterns. It
// calls load for each name and each table's qualified name, which returns nil for
// a table that is not there. A table belongs to the entry that names it, or else
// to the first pattern that covers it.
func (c *Catalog) Resolve(ctx context.Context, entries []string, db Database, load func(entry int, name string) (*Table, error)) error {
	c.Tables = make([][]*Table, len(entries))
	var errs []error
	taken := map[string]bool{}
	add := func(entry int, name string) {
		t, err := load(entry, name)
		if errs = append(errs, err); t != nil {
			c.Tables[entry], taken[t.String()] = append(c.Tables[entry], t), true
		}
	}
	for i, name := range entries {
		if !IsPattern(name) {
			add(i, name)
		}
	}
	if !slices.ContainsFunc(entries, IsPattern) {
		return errors.Join(errs...)
	}
	all, err := db.List(ctx)
	if err != nil {
		return err
	}
	for i, pattern := range entries {
		if !IsPattern(pattern) {
			continue
		}
		matching := Matching(pattern, all)
		if len(matching) == 0 {
			errs = append(errs, problem.New("the pattern %s matches no table that this account can see", pattern).
				WithFix("correct it, or create the first such table and grant SELECT on it; write SCHEMA.%s for tables in another schema", pattern))
		}
		for _, t := range matching {
			if !taken[t.String()] {
				add(i, t.String())
			}
		}
	}
	return errors.Join(errs...)
}

// Covered reports whether any of the entries is a pattern that covers a table.
func Covered(entries []string, t *Table) bool {
	return slices.ContainsFunc(entries, func(entry string) bool { return IsPattern(entry) && Matches(entry, t) })
}
