package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/cluster"
	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [SOURCE...]",
		Short: "Show each source's state, owner and lag, across the whole cluster",
		Long: `Show each source's state, owner and lag, across the whole cluster.

With Kafka it needs only that, where each instance reports every two seconds. With another sink it asks the state tables.
It exits with 1 if a source is not flowing.`,
		Example: "  cdc status\n  cdc status order-service --json",
		RunE:    action(func(ctx context.Context, names []string) error { return a.status(ctx, names, asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, jsonUsage)
	return command
}

func (a *app) status(ctx context.Context, names []string, asJSON bool) error {
	cfg, err := config.LoadCluster(a.configPath)
	if err != nil {
		return exit{exitUsage, err}
	}
	expected := names
	if len(names) == 0 {
		expected = cfg.SourceNames()
	}
	status, err := destinationOf(cfg).cluster.Describe(ctx, expected)
	if err != nil {
		return err
	}
	status.Sources = slices.DeleteFunc(status.Sources, func(src cluster.Source) bool { return len(names) > 0 && !slices.Contains(names, src.Source) })
	if asJSON {
		err = printJSON(a.stdout, status)
	} else {
		err = a.printStatus(status)
	}
	if err == nil && slices.ContainsFunc(status.Sources, func(src cluster.Source) bool { return !src.State.Flowing() }) {
		return exit{status: exitFailed}
	}
	return err
}

func (a *app) printStatus(status cluster.Status) error {
	rows := [][]string{{"SOURCE", "STATE", "OWNER", "EVENTS/S", "LAG", "UNREAD LOG", "DEAD LETTERS"}}
	var problems, warnings []*problem.Problem
	about := func(subject string, p *problem.Problem) *problem.Problem {
		return &problem.Problem{Cause: subject + ": " + p.Cause, Fix: p.Fix}
	}
	owners := map[string]string{}
	for _, s := range status.Sources {
		row := []string{s.Source, string(s.State), cmp.Or(s.Owner, "-"), "-", "-", "-", "-"}
		if owners[s.Source] = s.Owner; !s.Reported.IsZero() {
			lag := time.Duration(s.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond)
			row[3], row[4], row[6] = humanize.Comma(int64(s.EventsPerSecond+0.5)), lag.String(), humanize.Comma(s.DeadLetters)
		}
		if s.LagBytes != nil {
			row[5] = humanize.IBytes(uint64(*s.LagBytes))
		}
		if rows = append(rows, row); s.Problem != nil && !s.State.Flowing() {
			problems = append(problems, about(s.Source, s.Problem))
		}
		for _, w := range s.Warnings {
			if !slices.ContainsFunc(warnings, func(known *problem.Problem) bool { return *known == *w }) {
				warnings = append(warnings, w)
			}
		}
	}
	for _, instance := range status.Instances {
		for _, name := range slices.Sorted(maps.Keys(instance.Problems)) {
			if owners[name] != "" && owners[name] != instance.Name { // or it is the source's problem
				warnings = append(warnings, about(instance.Name+" could not take over "+name, instance.Problems[name]))
			}
		}
	}
	if err := printTable(a.stdout, rows); err != nil {
		return err
	}
	summary := fmt.Sprintf("\n%s in the cluster %s", counted(len(status.Instances), "instance"), status.Cluster)
	if status.Rebalancing {
		summary += ", which is sharing out its sources"
	}
	_, err := fmt.Fprintln(a.stdout, summary+".")
	printProblems(a.stdout, "warning", warnings)
	printProblems(a.stdout, "problem", problems)
	return err
}
