package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/source"
)

type reconcileFlags struct {
	since          timeFlag
	resend, asJSON bool
}

func (a *app) reconcileCommand() *cobra.Command {
	var flags reconcileFlags
	command := &cobra.Command{
		Use:   "reconcile [SOURCE...]",
		Short: "Compare the event tables, the topics and the receivers",
		Long: `Compare the event tables, the topics and the receivers.

It lists each event that is unpublished, unprocessed, dead-lettered or repeated, or has another payload.
Events that are in flight, filtered out, not subscribed to or past retention are no differences.
It exits with 1 if a difference is left.`,
		Example: "  cdc reconcile\n  cdc reconcile order-service --since 7d --json\n  cdc reconcile --resend",
		RunE:    action(func(ctx context.Context, names []string) error { return a.reconcile(ctx, names, flags) }),
	}
	command.Flags().Var(&flags.since, "since", "where the window begins: "+momentUsage+" (default 24h)")
	command.Flags().BoolVar(&flags.resend, "resend", false, "send the unpublished and the unprocessed events again, without asking")
	command.Flags().BoolVar(&flags.asJSON, "json", false, "print a JSON object for each difference, and then a summary of each source")
	return command
}

// reconcilers returns one for each chosen source.
func (s *setup) reconcilers() (all []reconcile.Source) {
	for i, r := range s.relays() {
		src := reconcile.Source{Relay: r, PublishesTo: topicMatcher(s.chosen[i:i+1], false), Letters: s.store, History: s.history()}
		for _, receiver := range s.Receivers {
			if len(receiver.Sources) == 0 || slices.Contains(receiver.Sources, r.Name) {
				src.Receivers = append(src.Receivers, s.receiver(receiver))
			}
		}
		all = append(all, src)
	}
	return all
}

func (s *setup) receiver(r config.Receiver) reconcile.Receiver {
	return reconcile.Receiver{ReceiverOptions: r.ReceiverOptions, Open: func(ctx context.Context) (source.Database, error) {
		return s.open(ctx, config.Source{Name: r.Name, Access: r.Access, Mode: config.Poll, Tables: []config.Table{{Name: r.Table}}})
	}}
}

func (a *app) reconcile(ctx context.Context, names []string, flags reconcileFlags) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(a.stdout)
	var errs []error
	var left int64
	for _, src := range s.reconcilers() {
		summary, err := src.Compare(ctx, cmp.Or(flags.since.Time, time.Now().Add(-s.Reconcile.Since)), flags.resend, func(d reconcile.Difference) error {
			return printDifference(out, d, flags.asJSON)
		})
		if left += summary.Total() - summary.Resent; err == nil {
			err = printSummary(out, summary, flags)
		}
		errs = append(errs, err, out.Flush())
	}
	if err := errors.Join(errs...); err != nil || left == 0 {
		return err
	}
	return exit{status: exitFailed}
}

// printDifference aligns by hand, as there may be millions.
func printDifference(w io.Writer, d reconcile.Difference, asJSON bool) error {
	if asJSON {
		return printJSON(w, d)
	}
	where := "at the source " + d.Source
	if d.Receiver != "" {
		where = "at the receiver " + d.Receiver
	} else if d.Topic != "" {
		where = "in the topic " + d.Topic
	}
	_, err := fmt.Fprintf(w, "%-13s  %-36s  %s\n", d.Kind, visible(d.ID), where)
	return err
}

func printSummary(w io.Writer, s reconcile.Summary, flags reconcileFlags) error {
	if flags.asJSON {
		return printJSON(w, map[string]any{"summary": s})
	}
	var kinds []string
	for _, kind := range reconcile.Kinds {
		if n := s.Differences[kind]; n > 0 {
			kinds = append(kinds, humanize.Comma(n)+" "+string(kind))
		}
	}
	fmt.Fprintf(w, "%s: %s, among %s rows and %s records since %s.\n", s.Source, cmp.Or(strings.Join(kinds, ", "), "no differences"),
		humanize.Comma(s.Rows), humanize.Comma(s.Records), s.Since.Format(time.RFC3339))
	if s.InFlight+s.Filtered+s.Expired > 0 {
		fmt.Fprintf(w, "Not counted: %s in flight, %s filtered out or discarded, %s past retention.\n", humanize.Comma(s.InFlight), humanize.Comma(s.Filtered), humanize.Comma(s.Expired))
	}
	printProblems(w, "warning", s.Warnings)
	if missing := s.Differences[reconcile.Unpublished] + s.Differences[reconcile.Unprocessed]; flags.resend {
		fmt.Fprintf(w, "Resent: %s of %s missing.\n", humanize.Comma(s.Resent), humanize.Comma(missing))
	} else if missing > 0 {
		fmt.Fprintln(w, "To send what is missing, add --resend.")
	}
	if s.Differences[reconcile.DeadLettered] > 0 {
		fmt.Fprintln(w, "For the dead letters, see `cdc dlq list`.")
	}
	return nil
}
