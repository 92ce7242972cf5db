package main

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/deadletter"
)

func (a *app) dlqListCommand(flags *dlqFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the dead letters, oldest first",
		Example: "  cdc dlq list\n  cdc dlq list --source order-service --json\n  cdc dlq list --group grading",
		Args:    noArgs,
		RunE:    a.onLetters(flags, a.listLetters),
	}
}

func (a *app) dlqShowCommand(flags *dlqFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "show ID...",
		Short:   "Show a dead letter's reason and its whole row",
		Example: "  cdc dlq show e-17",
		Args:    someArgs("ID"),
		RunE:    a.onLetters(flags, a.showLetters),
	}
}

func (a *app) listLetters(ctx context.Context, s *selection) error {
	if a.asJSON {
		return a.showLetters(ctx, s)
	}
	rows := [][]string{{"ID", "SOURCE", "TABLE", "POSITION", "COMMITTED", "REASON"}}
	err := s.each(ctx, func(q queue, l deadletter.Letter) error {
		rows = append(rows, []string{l.ID, q.name(), cmp.Or(l.Table, "-"), l.Position, spellTime(l.Committed), l.Reason.Cause})
		return nil
	})
	if err != nil || s.found == 0 {
		return err
	}
	return printTable(a.stdout, rows)
}

func (a *app) showLetters(ctx context.Context, s *selection) error {
	return s.each(ctx, func(_ queue, l deadletter.Letter) error { return show(a, a.stdout, l, printLetter) })
}

func printLetter(w io.Writer, l deadletter.Letter) error {
	rows := slices.DeleteFunc([][]string{
		{"id", l.ID}, {"source", l.Source}, {"group", l.Group}, {"table", l.Table}, {"position", l.Position},
		{"committed", spellTime(l.Committed)}, {"reason", l.Reason.Cause}, {"fix", l.Reason.Fix},
	}, func(row []string) bool { return row[1] == "" })
	rows = append(rows, []string{"row", ""})
	for _, cell := range l.Row {
		rows = append(rows, []string{"  " + cell.Column, cell.String()})
	}
	return printTable(w, append(rows, nil))
}
