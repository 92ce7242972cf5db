package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/reconcile"
)

func (a *app) traceCommand() *cobra.Command {
	var sources []string
	var asJSON bool
	command := &cobra.Command{
		Use:   "trace ID",
		Short: "Tell one event's story: its row, its records, and which receivers have handled it",
		Long: `Tell one event's story: its row, its records, and which receivers have handled it.

The ID is the event's, or the integer that it was derived from. It exits with 1 if there is no such event.`,
		Example: "  cdc trace 0b5f6c1e-3d0a-4c55-9a41-7f2d8e6b9c10\n  cdc trace 4711 --source order-service --json",
		Args:    cobra.ExactArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			return a.trace(ctx, strings.TrimSpace(args[0]), sources, asJSON)
		}),
	}
	command.Flags().StringSliceVar(&sources, "source", nil, sourceUsage)
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each source that has the event")
	return command
}

func (a *app) trace(ctx context.Context, id string, sources []string, asJSON bool) error {
	if id == "" {
		return exit{exitUsage, problem.New("the ID is empty").WithFix("give an event's id")}
	}
	s, err := a.load(sources...)
	if err != nil {
		return err
	}
	s.onlyQueries = true
	var errs []error
	found := false
	for _, story := range forEach(s.reconcilers(), func(src reconcile.Source) *reconcile.Story { return src.Trace(ctx, id) }) {
		for _, p := range story.Problems {
			errs = append(errs, p)
		}
		if found = found || story.Found(); story.Found() {
			errs = append(errs, a.printStory(story, asJSON))
		}
	}
	if err := errors.Join(errs...); err != nil || found {
		return err
	}
	return problem.New("no table, topic or dead letter has the event %q", id).WithFix("check the id; `cdc find --key` lists those of one aggregate")
}

func (a *app) printStory(story *reconcile.Story, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, story)
	}
	rows := [][]string{{"event", story.ID}, {"source", story.Source}}
	add := func(label, format string, args ...any) {
		rows = append(rows, []string{label, fmt.Sprintf(format, args...)})
	}
	for _, row := range story.Rows {
		add("row", "in %s%s", row.Table, map[bool]string{true: ", filtered out by `when`"}[row.Filtered])
		for _, cell := range row.Cells {
			add("  "+cell.Column, "%v", cell)
		}
	}
	if len(story.Rows) == 0 {
		add("row", "not found")
	}
	if story.DeadLetter != nil {
		add("dead letter", "%s", story.DeadLetter.Cause)
	}
	for _, r := range story.Records {
		add(map[bool]string{false: "published", true: "resent"}[r.Redelivered], "%s to %s, partition %d, offset %d%s",
			r.Sent.Format(time.RFC3339Nano), r.Topic, r.Partition, r.Offset, map[bool]string{true: " (archived)"}[r.Tier != history.Hot])
	}
	for _, h := range story.Receivers {
		switch {
		case len(h.At) > 0:
			add("receiver", "%s: %s at %s", h.Receiver, h.State, strings.Join(h.At, " and "))
		case h.Reason != "":
			add("receiver", "%s: %s: %s", h.Receiver, h.State, h.Reason)
		default:
			add("receiver", "%s: %s", h.Receiver, h.State)
		}
	}
	return printTable(a.stdout, append(rows, nil))
}
