package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/reconcile"
)

func (a *app) traceCommand() *cobra.Command {
	var sources []string
	command := &cobra.Command{
		Use:     "trace ID",
		Short:   "Tell one event's story: its row, its records, and which receivers have handled it",
		Long:    "The ID is the event's, or the integer that it was derived from. It exits with 1 if there is no such event.",
		Example: "  cdc trace 0b5f6c1e-3d0a-4c55-9a41-7f2d8e6b9c10\n  cdc trace 4711 --source order-service --json",
		Args:    oneArg("ID"),
		RunE: action(func(ctx context.Context, args []string) error {
			return a.trace(ctx, strings.TrimSpace(args[0]), sources)
		}),
	}
	addSourceFlag(command, &sources)
	a.addJSONFlag(command, "print a line of JSON for each source that has the event")
	return command
}

func (a *app) trace(ctx context.Context, id string, sources []string) error {
	s, err := a.load(sources...)
	if err != nil {
		return err
	}
	s.onlyQueries = true
	stories := forEach(s.reconcilers(), func(src reconcile.Source) *reconcile.Story { return src.Trace(ctx, id) })
	var errs []error
	for _, story := range stories {
		for _, p := range story.Problems {
			errs = append(errs, p)
		}
		if story.Found() {
			errs = append(errs, show(a, a.stdout, story, printStory))
		}
	}
	if err := errors.Join(errs...); err != nil || slices.ContainsFunc(stories, (*reconcile.Story).Found) {
		return err
	}
	return problem.New("no table, topic or dead letter has the event %q", id).WithFix("check the id; `cdc find --key` lists those of one aggregate")
}

func printStory(w io.Writer, story *reconcile.Story) error {
	lines := append([][]string{{"event", story.ID}, {"source", story.Source}}, rowLines(story)...)
	if story.DeadLetter != nil {
		lines = append(lines, []string{"dead letter", story.DeadLetter.Cause})
	}
	return printTable(w, slices.Concat(lines, recordLines(story), receiverLines(story), [][]string{nil}))
}

func rowLines(story *reconcile.Story) (lines [][]string) {
	if len(story.Rows) == 0 {
		return [][]string{{"row", "not found"}}
	}
	for _, row := range story.Rows {
		where := "in " + row.Table
		if row.Filtered {
			where += ", filtered out by `when`"
		}
		lines = append(lines, []string{"row", where})
		for _, cell := range row.Cells {
			lines = append(lines, []string{"  " + cell.Column, cell.String()})
		}
	}
	return lines
}

func recordLines(story *reconcile.Story) (lines [][]string) {
	for _, r := range story.Records {
		label, text := "published", fmt.Sprintf("%s to %s, partition %d, offset %d", spellTime(r.Sent), r.Topic, r.Partition, r.Offset)
		if r.Redelivered {
			label = "resent"
		}
		if r.Tier != history.Hot {
			text += " (archived)"
		}
		lines = append(lines, []string{label, text})
	}
	return lines
}

func receiverLines(story *reconcile.Story) (lines [][]string) {
	for _, h := range story.Receivers {
		text := fmt.Sprintf("%s: %s", h.Receiver, h.State)
		if len(h.At) > 0 {
			text += " at " + strings.Join(h.At, " and ")
		} else if h.Reason != "" {
			text += ": " + h.Reason
		}
		lines = append(lines, []string{"receiver", text})
	}
	return lines
}
