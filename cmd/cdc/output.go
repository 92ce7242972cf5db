package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/dustin/go-humanize"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

const (
	jsonUsage   = "print JSON in place of a table"
	sourceUsage = "only the source with this `NAME`"
	yesUsage    = "do not ask first"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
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

func printProblems(w io.Writer, label string, problems []*problem.Problem) {
	for _, p := range problems {
		fmt.Fprintf(w, "%s: %s\n", label, visible(p.Cause))
		if p.Fix != "" {
			fmt.Fprintf(w, "%*s: %s\n", len(label), "fix", visible(p.Fix))
		}
	}
}

// counted spells a number of things, as the start of a sentence would.
func counted(n int, thing string) string {
	switch n {
	case 0:
		return "No " + thing + "s"
	case 1:
		return "1 " + thing
	}
	return humanize.Comma(int64(n)) + " " + thing + "s"
}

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

// confirm says what a command is about to discard, and unless yes is set, asks.
func (a *app) confirm(ctx context.Context, subject string, yes bool) relay.Confirm {
	return func(consequences []string) error {
		fmt.Fprintf(a.stderr, "For %s, this will:\n", subject)
		for _, c := range consequences {
			fmt.Fprintln(a.stderr, "  -", visible(c))
		}
		if yes {
			return nil
		}
		fmt.Fprint(a.stderr, "Go on? [y/N] ")
		answer, err := readLine(ctx, a.stdin)
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
			return nil
		}
		if err != nil {
			fmt.Fprintln(a.stderr)
			return problem.New("nothing was changed, as there was no answer").WithFix("in a script, add --yes")
		}
		return problem.New("nothing was changed")
	}
}

// readLine gives up when ctx ends, as it does on Ctrl-C. The program is then about to exit.
func readLine(ctx context.Context, r io.Reader) (string, error) {
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = bufio.NewReader(r).ReadString('\n')
		read <- err
	}()
	select {
	case err := <-read:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
