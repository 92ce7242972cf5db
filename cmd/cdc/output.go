package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/cdc/cdc/internal/problem"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// note tells the user something that is no part of the result, and so must stay out of a pipe.
func (a *app) note(format string, args ...any) { fmt.Fprintf(a.stderr, format+"\n", args...) }

// show prints a value as JSON if that was asked for, and otherwise as text.
func show[T any](a *app, w io.Writer, value T, asText func(io.Writer, T) error) error {
	if a.asJSON {
		return printJSON(w, value)
	}
	return asText(w, value)
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printTable aligns the rows' cells in columns.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = visible(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printProblems keeps the lines of a fix, which may be a file to copy, and indents them so that none can pass for a message.
func printProblems(w io.Writer, label string, problems ...*problem.Problem) {
	for _, p := range problems {
		fmt.Fprintf(w, "%s: %s\n", label, visible(p.Cause))
		lead := "fix:"
		for line := range strings.Lines(p.Fix) {
			fmt.Fprintf(w, "%*s %s\n", len(label)+1, lead, visible(strings.TrimSuffix(line, "\n")))
			lead = ""
		}
	}
}

// seenProblems keeps what several sources share, such as a broker that is down, from being said for each.
type seenProblems map[problem.Problem]bool

// fresh returns the problems that it has not been given before.
func (seen seenProblems) fresh(problems []*problem.Problem) (fresh []*problem.Problem) {
	for _, p := range problems {
		if !seen[*p] {
			seen[*p], fresh = true, append(fresh, p)
		}
	}
	return fresh
}

// counted spells a number of things, as the start of a sentence would.
func counted[N int | int64](n N, thing string) string {
	switch n {
	case 0:
		return "No " + thing + "s"
	case 1:
		return "1 " + thing
	}
	return humanize.Comma(int64(n)) + " " + thing + "s"
}

// spellTime has a fixed width, so that streamed lines align, and can be given back as --since or --until.
func spellTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// visible escapes what a terminal would take for a command or a new line.
func visible(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if piece := text[:size]; unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.Quote(piece), `"`))
		} else {
			out.WriteString(piece)
		}
		text = text[size:]
	}
	return out.String()
}
