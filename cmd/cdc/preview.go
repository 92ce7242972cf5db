package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

const maxPreviewed = 1000

func (a *app) previewCommand() *cobra.Command {
	var count uint
	command := &cobra.Command{
		Use:     "preview [SOURCE...]",
		Short:   "Show the records that the newest rows would become",
		Long:    "It needs only SELECT, and does not reach Kafka. It exits with 1 if a row would be a dead letter.",
		Example: "  cdc preview\n  cdc preview order-service --count 20 --json",
		RunE:    action(func(ctx context.Context, names []string) error { return a.preview(ctx, names, count) }),
	}
	command.Flags().UintVarP(&count, "count", "n", 3, "show `N` rows of each table")
	a.addJSONFlag(command, "print a line of JSON for each row")
	return command
}

func (a *app) preview(ctx context.Context, names []string, count uint) error {
	if count < 1 || count > maxPreviewed {
		return misuse(problem.New("--count cannot be %d", count).WithFix("write a number from 1 to %d", maxPreviewed))
	}
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	s.onlyQueries = true
	var errs []error
	anyInvalid := false
	for _, r := range s.relays() {
		invalid, err := a.previewSource(ctx, r, int(count))
		errs, anyInvalid = append(errs, err), anyInvalid || invalid
	}
	return verdict(errors.Join(errs...), anyInvalid)
}

func (a *app) previewSource(ctx context.Context, r *relay.Relay, count int) (invalid bool, err error) {
	empty := true
	err = r.Preview(ctx, count, func(o relay.Outcome) error {
		empty, invalid = false, invalid || o.Invalid != nil
		if a.asJSON {
			return printJSON(a.stdout, shownOutcomeOf(r.Name, o))
		}
		return printOutcome(a.stdout, r.Name, o)
	})
	if err == nil && empty {
		a.note("%s has no rows to show.", r.Name)
	}
	return invalid, err
}

type shownOutcome struct {
	Source  string           `json:"source"`
	Table   string           `json:"table"`
	Records []shownRecord    `json:"records"`
	Invalid *problem.Problem `json:"dead_letter,omitempty"`
}

func shownOutcomeOf(sourceName string, o relay.Outcome) shownOutcome {
	shown := shownOutcome{sourceName, o.Row.Table.String(), []shownRecord{}, o.Invalid}
	for _, r := range o.Records {
		shown.Records = append(shown.Records, shownRecordOf(&r))
	}
	return shown
}

func printOutcome(w io.Writer, sourceName string, o relay.Outcome) error {
	fmt.Fprintf(w, "%s: a row of %s\n", sourceName, visible(o.Row.Table.String()))
	var rows [][]string
	for _, r := range o.Records {
		rows = append(rows, []string{"  topic", r.Topic}, []string{"  key", string(r.Key)})
		for _, h := range r.Headers {
			rows = append(rows, []string{"  header", h.Key + ": " + orNull(h.Value)})
		}
		rows = append(rows, []string{"  value", orNull(r.Value)})
	}
	if o.Invalid != nil {
		printProblems(w, "  dead letter", o.Invalid)
	} else if rows == nil {
		fmt.Fprintln(w, "  filtered out by `when`")
	}
	return printTable(w, append(rows, nil))
}
