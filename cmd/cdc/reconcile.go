package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/reconcile"
)

type reconcileFlags struct {
	since  timeFlag
	resend bool
}

func (a *app) reconcileCommand() *cobra.Command {
	var flags reconcileFlags
	command := &cobra.Command{
		Use:   "reconcile [SOURCE...]",
		Short: "Compare the event tables, the topics and the receivers",
		Long: `It lists each event that is unpublished, unprocessed, dead-lettered or repeated, or has another payload.
Events that are in flight, filtered out, not subscribed to or past retention are no differences.
Without --since it looks back as far as reconcile.since says, 24h by default.
It exits with 1 if a difference is left.`,
		Example: "  cdc reconcile\n  cdc reconcile order-service --since 7d --json\n  cdc reconcile --resend",
		RunE:    action(func(ctx context.Context, names []string) error { return a.reconcile(ctx, names, flags) }),
	}
	command.Flags().Var(&flags.since, "since", "only events from then on: "+timeUsage)
	command.Flags().BoolVar(&flags.resend, "resend", false, "send the unpublished and the unprocessed events again, without asking")
	a.addJSONFlag(command, "print a line of JSON for each difference, and then one that sums up each source")
	return command
}

func (a *app) reconcile(ctx context.Context, names []string, flags reconcileFlags) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	since := cmp.Or(flags.since.Time, time.Now().Add(-s.Reconcile.Since))
	var errs []error
	var left int64
	for _, src := range s.reconcilers() {
		summary, err := a.compare(ctx, src, since, flags.resend)
		errs, left = append(errs, err), left+summary.Total()-summary.Resent
	}
	return verdict(errors.Join(errs...), left > 0)
}

// compare prints one source's differences, and then their summary.
func (a *app) compare(ctx context.Context, src reconcile.Source, since time.Time, resend bool) (reconcile.Summary, error) {
	out := bufio.NewWriter(a.stdout)
	summary, err := src.Compare(ctx, since, resend, func(d reconcile.Difference) error { return show(a, out, d, printDifference) })
	if err == nil && a.asJSON {
		err = printJSON(out, map[string]any{"summary": summary})
	} else if err == nil {
		printSummary(out, summary)
		printNextSteps(out, summary, resend)
	}
	return summary, errors.Join(err, out.Flush())
}

// printDifference aligns by hand, as there may be millions.
func printDifference(w io.Writer, d reconcile.Difference) error {
	where := "at the source " + d.Source
	if d.Receiver != "" {
		where = "at the receiver " + d.Receiver
	} else if d.Topic != "" {
		where = "in the topic " + d.Topic
	}
	_, err := fmt.Fprintf(w, "%-13s  %-36s  %s\n", d.Kind, visible(d.ID), where)
	return err
}

func printSummary(w io.Writer, s reconcile.Summary) {
	var kinds []string
	for _, kind := range reconcile.Kinds {
		if n := s.Differences[kind]; n > 0 {
			kinds = append(kinds, humanize.Comma(n)+" "+string(kind))
		}
	}
	fmt.Fprintf(w, "%s: %s, among %s and %s since %s.\n", s.Source, cmp.Or(strings.Join(kinds, ", "), "no differences"),
		strings.ToLower(counted(s.Rows, "row")), strings.ToLower(counted(s.Records, "record")), spellTime(s.Since))
	if s.InFlight+s.Filtered+s.Expired > 0 {
		fmt.Fprintf(w, "Not counted: %s in flight, %s filtered out or discarded, %s past retention.\n",
			humanize.Comma(s.InFlight), humanize.Comma(s.Filtered), humanize.Comma(s.Expired))
	}
	printProblems(w, "warning", s.Warnings...)
}

func printNextSteps(w io.Writer, s reconcile.Summary, resend bool) {
	if missing := s.Differences[reconcile.Unpublished] + s.Differences[reconcile.Unprocessed]; resend {
		fmt.Fprintf(w, "Resent: %s of %s missing.\n", humanize.Comma(s.Resent), humanize.Comma(missing))
	} else if missing > 0 {
		fmt.Fprintln(w, "To send what is missing, add --resend.")
	}
	if s.Differences[reconcile.DeadLettered] > 0 {
		fmt.Fprintln(w, "For the dead letters, see `cdc dlq list`.")
	}
}
