package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// A report gathers the problems of one file.
type report struct {
	file     string
	problems []lineProblem
	lines    map[string]int  // by path, for what the file has
	failed   map[string]bool // by path, for what has a problem
}

type lineProblem struct {
	line int
	problem.Problem
}

func newReport(file string) *report {
	return &report{file: file, lines: map[string]int{}, failed: map[string]bool{}}
}

func (r *report) add(line int, p *problem.Problem) {
	r.problems = append(r.problems, lineProblem{line, *p})
}

// err returns the problems from the top of the file down, or nil.
func (r *report) err() error {
	slices.SortStableFunc(r.problems, func(a, b lineProblem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	seen := map[lineProblem]bool{} // each use of an anchor finds its problems again
	for _, p := range r.problems {
		if !seen[p] {
			seen[p] = true
			errs = append(errs, &problem.Problem{Cause: fmt.Sprintf("%s:%d: %s", r.file, p.line, p.Cause), Fix: p.Fix})
		}
	}
	return errors.Join(errs...)
}

// A place is a key or a list entry of the configuration, whether or not the file has it.
type place struct {
	report *report
	parent *place
	path   string // as in ".sources[0].url"
	name   string // for messages
}

func (r *report) root() *place { return &place{report: r, name: "the file"} }

func (p *place) key(name string) *place {
	return &place{p.report, p, p.path + "." + name, name}
}

func (p *place) index(i int) *place {
	return &place{p.report, p, fmt.Sprintf("%s[%d]", p.path, i), "an entry of " + p.name}
}

// resolve returns a path that starts at the configuration file's folder, unless it is absolute.
func (p *place) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.report.file), path)
}

func (p *place) isSet() bool {
	_, found := p.report.lines[p.path]
	return found
}

func (p *place) foundAt(line int) { p.report.lines[p.path] = line }

// line returns p's line, or else that of the nearest thing around it.
func (p *place) line() int {
	for ; p != nil; p = p.parent {
		if line, ok := p.report.lines[p.path]; ok {
			return line
		}
	}
	return 1
}

// fail reports a problem at p, unless it follows from an earlier one: a value
// that could not be read is not also missing.
func (p *place) fail(bad *problem.Problem) {
	for around := p; around != nil; around = around.parent {
		if p.report.failed[around.path] {
			return
		}
	}
	p.report.failed[p.path] = true
	p.report.add(p.line(), bad)
}

// quote shows a value in a message, unless it may be a URL that was put in the wrong place.
func quote(value string) string {
	if strings.Contains(value, "@") || strings.Contains(strings.ToLower(value), "password=") {
		return "(not shown)"
	}
	return strconv.Quote(value)
}
