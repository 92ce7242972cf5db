package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/cluster"
	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [SOURCE...]",
		Short: "Show each source's state, owner and lag, across the whole cluster",
		Long: `With Kafka it needs only that, where each instance reports every two seconds. With another sink it
asks the state tables. It exits with 1 if a source is not flowing.`,
		Example: "  cdc status\n  cdc status order-service --json",
		RunE:    action(a.status),
	}
	a.addJSONFlag(command, oneDocument)
	return command
}

func (a *app) status(ctx context.Context, names []string) error {
	cfg, err := config.LoadCluster(a.configPath)
	if err != nil {
		return misuse(err)
	}
	status, err := cluster.DescribeStarted(ctx, destinationOf(cfg).cluster, expectedSources(cfg, names))
	if err != nil {
		return err
	}
	known := cfg.SourceNames()
	for _, src := range status.Sources { // other instances may list other sources
		known = append(known, src.Source)
	}
	if err := checkSourceNames("the cluster "+status.Cluster, names, slices.Compact(slices.Sorted(slices.Values(known)))); err != nil {
		return err
	}
	status.Sources = slices.DeleteFunc(status.Sources, func(src cluster.Source) bool { return !selects(names, src.Source) })
	stalled := slices.ContainsFunc(status.Sources, func(src cluster.Source) bool { return !src.State.Flowing() })
	return verdict(show(a, a.stdout, status, printStatus), stalled)
}

// expectedSources returns those that are to be listed even if nobody runs them.
// With a file that lists none, a misspelt name cannot be told from one of those.
func expectedSources(cfg *config.Config, names []string) []string {
	if len(cfg.Sources) == 0 {
		return names
	}
	return slices.DeleteFunc(cfg.SourceNames(), func(name string) bool { return !selects(names, name) })
}

func printStatus(w io.Writer, status cluster.Status) error {
	rows := [][]string{{"SOURCE", "STATE", "OWNER", "EVENTS/S", "LAG", "UNREAD LOG", "DEAD LETTERS"}}
	var problems, warnings []*problem.Problem
	for _, s := range status.Sources {
		rows, warnings = append(rows, statusRow(s)), append(warnings, s.Warnings...)
		if s.Problem != nil && !s.State.Flowing() {
			problems = append(problems, about(s.Source, s.Problem))
		}
	}
	if err := printTable(w, rows); err != nil {
		return err
	}
	summary := fmt.Sprintf("\n%s in the cluster %s", counted(len(status.Instances), "instance"), status.Cluster)
	if status.Rebalancing {
		summary += ", which is sharing out its sources"
	}
	_, err := fmt.Fprintln(w, summary+".")
	printProblems(w, "warning", seenProblems{}.fresh(append(warnings, failedTakeovers(status)...))...)
	printProblems(w, "problem", problems...)
	return err
}

func statusRow(s cluster.Source) []string {
	speed, lag, unread, dead := "-", "-", "-", "-"
	if !s.Reported.IsZero() {
		speed, dead = humanize.Comma(int64(s.EventsPerSecond+0.5)), humanize.Comma(s.DeadLetters)
		lag = time.Duration(s.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond).String()
	}
	if s.LagBytes != nil {
		unread = humanize.IBytes(uint64(*s.LagBytes))
	}
	return []string{s.Source, string(s.State), cmp.Or(s.Owner, "-"), speed, lag, unread, dead}
}

// failedTakeovers returns what would keep instances from standing in for the sources' owners.
func failedTakeovers(status cluster.Status) (warnings []*problem.Problem) {
	for _, instance := range status.Instances {
		for _, s := range status.Sources {
			if p := instance.Problems[s.Source]; p != nil && s.Owner != "" && s.Owner != instance.Name { // or it is the source's problem
				warnings = append(warnings, about(instance.Name+" could not take over "+s.Source, p))
			}
		}
	}
	return warnings
}

func about(subject string, p *problem.Problem) *problem.Problem {
	return &problem.Problem{Cause: subject + ": " + p.Cause, Fix: p.Fix}
}
