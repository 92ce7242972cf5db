package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "check [SOURCE...]",
		Short: "Test the databases, the broker and the mappings, and give the fix for each failure",
		Long: `Test the databases, the broker and the mappings, and give the fix for each failure.

It changes nothing, and does not disturb a running cdc. It exits with 1 if it finds a problem.`,
		Example: "  cdc check\n  cdc check order-service --json",
		RunE:    action(func(ctx context.Context, names []string) error { return a.check(ctx, names, asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, jsonUsage)
	return command
}

func (a *app) check(ctx context.Context, names []string, asJSON bool) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	reports := forEach(s.relays(), func(r *relay.Relay) relay.Report { return r.Check(ctx) })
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
	if asJSON {
		err = printJSON(a.stdout, reports)
	} else {
		err = a.printReports(reports)
	}
	if err == nil && slices.ContainsFunc(reports, func(r relay.Report) bool { return len(r.Problems) > 0 }) {
		return exit{status: exitFailed}
	}
	return err
}

// forEach asks a few sources at a time, so that one which does not answer delays the others little.
func forEach[S, T any](sources []S, ask func(S) T) []T {
	answers := make([]T, len(sources))
	var group errgroup.Group
	group.SetLimit(8)
	for i, r := range sources {
		group.Go(func() error { answers[i] = ask(r); return nil })
	}
	_ = group.Wait() // none fails
	return answers
}

func (a *app) printReports(reports []relay.Report) error {
	// What several sources share, such as the broker, is wrong only once.
	seen := map[string]bool{}
	fresh := func(problems []*problem.Problem) []*problem.Problem {
		return slices.DeleteFunc(slices.Clone(problems), func(p *problem.Problem) bool {
			defer func() { seen[p.Error()] = true }()
			return seen[p.Error()]
		})
	}
	count := 0
	for _, r := range reports {
		problems, verdict := fresh(r.Problems), "ready"
		if count += len(problems); len(problems) > 0 {
			verdict = "cannot run"
		} else if len(r.Problems) > 0 {
			verdict = "cannot run, for reasons given above"
		}
		if r.Server != "" {
			verdict += " (" + r.Server + ")"
		}
		fmt.Fprintf(a.stdout, "%s: %s\n", r.Source, visible(verdict))
		for _, t := range r.Tables {
			name := visible(t.Name)
			if len(t.Shards) > 0 {
				name += ", and " + counted(len(t.Shards), "other shard")
			}
			fmt.Fprintln(a.stdout, "  table", name)
			var rows [][]string
			for _, part := range t.Parts {
				rows = append(rows, []string{"    " + part.Part, part.From})
			}
			if err := printTable(a.stdout, rows); err != nil {
				return err
			}
		}
		printProblems(a.stdout, "  warning", fresh(r.Warnings))
		printProblems(a.stdout, "  problem", problems)
		fmt.Fprintln(a.stdout)
	}
	_, err := fmt.Fprintln(a.stdout, counted(count, "problem")+".")
	return err
}
