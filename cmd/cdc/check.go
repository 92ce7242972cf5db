package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "check [SOURCE...]",
		Short:   "Test the databases, the broker and the mappings, and give the fix for each failure",
		Long:    "It changes nothing, and does not disturb a running cdc. It exits with 1 if it finds a problem.",
		Example: "  cdc check\n  cdc check order-service --json",
		RunE:    action(a.check),
	}
	a.addJSONFlag(command, oneDocument)
	return command
}

func (a *app) check(ctx context.Context, names []string) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	reports := forEach(s.relays(), func(r *relay.Relay) relay.Report { return r.Check(ctx) })
	s.checkShared(ctx, reports)
	failing := slices.ContainsFunc(reports, func(r relay.Report) bool { return len(r.Problems) > 0 })
	return verdict(show(a, a.stdout, reports, printReports), failing)
}

// checkShared adds what is wrong with the parts that belong to no one source.
func (s *setup) checkShared(ctx context.Context, reports []relay.Report) {
	if _, err := s.cluster.Describe(ctx, nil); problem.Lasting(err) { // an outage is among their problems
		for i := range reports {
			reports[i].Add(err)
		}
	}
	if s.Archive.Store != nil {
		reports[0].Add(s.Archive.Store.Check(ctx))
	}
	// A receiver that is out of reach keeps no source from running.
	unreadable := errors.Join(forEach(s.Receivers, func(r config.Receiver) error { return s.receiver(r).Check(ctx) })...)
	reports[0].Warnings = append(reports[0].Warnings, problem.List(unreadable)...)
}

func printReports(w io.Writer, reports []relay.Report) error {
	seen, count := seenProblems{}, 0
	for _, r := range reports {
		problems := seen.fresh(r.Problems)
		count += len(problems)
		fmt.Fprintf(w, "%s: %s\n", r.Source, visible(readiness(r, problems)))
		for _, t := range r.Tables {
			if err := printMapping(w, t); err != nil {
				return err
			}
		}
		printProblems(w, "  warning", seen.fresh(r.Warnings)...)
		printProblems(w, "  problem", problems...)
		fmt.Fprintln(w)
	}
	_, err := fmt.Fprintln(w, counted(count, "problem")+".")
	return err
}

func readiness(r relay.Report, fresh []*problem.Problem) string {
	text := "ready"
	if len(fresh) > 0 {
		text = "cannot run"
	} else if len(r.Problems) > 0 {
		text = "cannot run, for reasons given above"
	}
	if r.Server != "" {
		text += " (" + r.Server + ")"
	}
	return text
}

func printMapping(w io.Writer, t relay.TableReport) error {
	name := visible(t.Name)
	if len(t.Shards) > 0 {
		name += ", and " + counted(len(t.Shards), "other shard")
	}
	fmt.Fprintln(w, "  table", name)
	var rows [][]string
	for _, part := range t.Parts {
		rows = append(rows, []string{"    " + part.Part, part.From})
	}
	return printTable(w, rows)
}
