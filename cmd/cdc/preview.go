package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

const maxPreviewed = 1000

func (a *app) previewCommand() *cobra.Command {
	var count int
	var asJSON bool
	command := &cobra.Command{
		Use:   "preview [SOURCE...]",
		Short: "Show the records that the newest rows would become",
		Long: `Show the records that the newest rows would become.

It needs only SELECT, and does not reach Kafka. It exits with 1 if a row would be a dead letter.`,
		Example: "  cdc preview\n  cdc preview order-service --count 20 --json",
		RunE:    action(func(ctx context.Context, names []string) error { return a.preview(ctx, names, count, asJSON) }),
	}
	command.Flags().IntVarP(&count, "count", "n", 3, "how many rows of each table, as `N`")
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each row")
	return command
}

func (a *app) preview(ctx context.Context, names []string, count int, asJSON bool) error {
	if count < 1 || count > maxPreviewed {
		return exit{exitUsage, problem.New("--count cannot be %d", count).WithFix("write a number from 1 to %d", maxPreviewed)}
	}
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	s.onlyQueries = true
	var errs []error
	invalid := false
	for _, r := range s.relays() {
		shown := 0
		err := r.Preview(ctx, count, func(o relay.Outcome) error {
			shown, invalid = shown+1, invalid || o.Invalid != nil
			return a.printOutcome(r.Name, o, asJSON)
		})
		if errs = append(errs, err); err == nil && shown == 0 {
			fmt.Fprintf(a.stderr, "%s has no rows to show.\n", r.Name)
		}
	}
	if err := errors.Join(errs...); err != nil || !invalid {
		return err
	}
	return exit{status: exitFailed}
}

func (a *app) printOutcome(sourceName string, o relay.Outcome, asJSON bool) error {
	if asJSON {
		records := []shownRecord{}
		for _, r := range o.Records {
			records = append(records, show(&r))
		}
		return printJSON(a.stdout, struct {
			Source  string           `json:"source"`
			Table   string           `json:"table"`
			Records []shownRecord    `json:"records"`
			Invalid *problem.Problem `json:"dead_letter,omitempty"`
		}{sourceName, o.Row.Table.String(), records, o.Invalid})
	}
	fmt.Fprintf(a.stdout, "%s: a row of %s\n", sourceName, visible(o.Row.Table.String()))
	var rows [][]string
	for _, r := range o.Records {
		rows = append(rows, []string{"  topic", r.Topic}, []string{"  key", string(r.Key)})
		for _, h := range r.Headers {
			rows = append(rows, []string{"  header", h.Key + ": " + orNull(h.Value)})
		}
		rows = append(rows, []string{"  value", orNull(r.Value)})
	}
	if o.Invalid != nil {
		printProblems(a.stdout, "  dead letter", []*problem.Problem{o.Invalid})
	} else if rows == nil {
		fmt.Fprintln(a.stdout, "  filtered out by `when`")
	}
	return printTable(a.stdout, append(rows, nil))
}
