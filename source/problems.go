package source

import (
	"errors"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// ErrYielded ends a scan whose snapshot was in the way.
var ErrYielded = errors.New("the first scan let go of its snapshot, as a migration was waiting for the table")

const missingEvents = "events may be missing from the log."

// IsGap reports whether Gap has made a problem.
func IsGap(p *problem.Problem) bool { return strings.HasPrefix(p.Fix, missingEvents) }

// Gap is the problem of a source whose log cannot supply what follows its checkpoint.
func Gap(source, format string, args ...any) *problem.Problem {
	return problem.New(format, args...).WithFix(
		missingEvents+" Run `cdc checkpoint reset %s --from rows` to publish what the tables hold, "+
			"or with `--from now` to go on without them", source)
}

// Foreign is the problem of a source whose checkpoint was taken in another database.
func Foreign(source, was, is string) *problem.Problem {
	return problem.New("the checkpoint of %s belongs to %s, but its url leads to %s", source, was, is).WithFix(
		"if this is another source, give it a name of its own; if the url is wrong, correct it; "+
			"if the database was replaced or restored, run `cdc checkpoint reset %s --from rows`", source)
}

// MissingTable is the problem of a configured table that is not among those that the account can see.
func MissingTable(database, name string, visible []Listed) *problem.Problem {
	p := problem.New("the database %s has no table %s that this account can see", database, name)
	if len(visible) == 0 {
		return p.WithFix("create the table and grant SELECT on it, or correct the database in the url")
	}
	var names []string
	for _, t := range visible {
		names = append(names, t.Name)
	}
	nearest := visible[slices.Index(names, problem.Nearest(name[strings.LastIndexByte(name, '.')+1:], names))]
	return p.WithFix("correct the name (the nearest is %s), or create the table and grant SELECT on it", &nearest.Table)
}

// Refused is the problem of a table whose own rules forbid its clean-up.
func Refused(t *Table, reason string) *problem.Problem {
	return problem.New("a constraint or a trigger of %s refuses what after_publish asks: %s", t, reason).
		WithFix("let it allow that, or change after_publish")
}
