package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

type dlqFlags struct {
	sources          []string
	all, yes, asJSON bool
}

func (a *app) dlqCommand() *cobra.Command {
	var flags dlqFlags
	sub := func(use, short, example string, args cobra.PositionalArgs, body func(context.Context, *selection) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Example: example, Args: args, RunE: action(func(ctx context.Context, ids []string) error {
			s, err := a.load(flags.sources...)
			if err != nil {
				return err
			}
			s.onlyQueries = true
			chosen := &selection{setup: s, dlqFlags: flags, ids: ids, found: map[string]bool{}}
			if err := body(ctx, chosen); err != nil {
				return err
			}
			return chosen.missing()
		})}
	}
	idsOrAll := func(_ *cobra.Command, ids []string) error {
		if flags.all == (len(ids) > 0) {
			return errors.New("give either ids or --all")
		}
		return nil
	}
	list := sub("list", "List the dead letters, oldest first", "  cdc dlq list\n  cdc dlq list --source order-service --json", cobra.NoArgs, a.listLetters)
	show := sub("show ID...", "Show a dead letter's reason and its whole row", "  cdc dlq show e-17", cobra.MinimumNArgs(1), a.showLetters)
	retry := sub("retry (ID... | --all)", "Put dead letters through today's configuration, and publish those that now pass",
		"  cdc dlq retry e-17\n  cdc dlq retry --all --source order-service", idsOrAll, a.retryLetters)
	discard := sub("discard (ID... | --all)", "Give dead letters up for good", "  cdc dlq discard e-17\n  cdc dlq discard --all --yes", idsOrAll, a.discardLetters)
	retry.Flags().BoolVar(&flags.all, "all", false, "take every dead letter")
	discard.Flags().BoolVar(&flags.all, "all", false, "take every dead letter")
	discard.Flags().BoolVarP(&flags.yes, "yes", "y", false, yesUsage)

	command := group("dlq", "List, show, retry and discard dead letters", "  cdc dlq list\n  cdc dlq retry --all", list, show, retry, discard)
	command.PersistentFlags().StringSliceVar(&flags.sources, "source", nil, "only those of the source with this `NAME`")
	command.PersistentFlags().BoolVar(&flags.asJSON, "json", false, "print a JSON object for each dead letter")
	return command
}

// A selection is the dead letters that a command is about: those with some ids, or with none, all.
type selection struct {
	*setup
	dlqFlags
	ids   []string
	found map[string]bool
}

func (s *selection) has(id string) bool {
	if !slices.Contains(s.ids, id) {
		return len(s.ids) == 0
	}
	s.found[id] = true
	return true
}

func (s *selection) missing() (err error) {
	for _, id := range s.ids {
		if !s.found[id] {
			err = errors.Join(err, problem.New("there is no dead letter %q", id).WithFix("take an id from `cdc dlq list`"))
		}
	}
	return err
}

func (s *selection) queue(r *relay.Relay) deadletter.Queue {
	return deadletter.Queue{Source: r.Name, Store: s.store}
}

func (s *selection) each(ctx context.Context, r *relay.Relay, each func(deadletter.Letter) error) error {
	return s.queue(r).Each(ctx, func(l deadletter.Letter) error {
		if !s.has(l.ID) {
			return nil
		}
		return each(l)
	})
}

func (a *app) listLetters(ctx context.Context, s *selection) error {
	rows := [][]string{{"ID", "SOURCE", "TABLE", "POSITION", "COMMITTED", "REASON"}}
	for _, r := range s.relays() {
		err := s.each(ctx, r, func(l deadletter.Letter) error {
			if s.asJSON {
				return printJSON(a.stdout, l)
			}
			rows = append(rows, []string{l.ID, r.Name, l.Table, l.Position, l.Committed.Format(time.RFC3339), l.Reason.Cause})
			return nil
		})
		if err != nil {
			return err
		}
	}
	switch {
	case s.asJSON:
		return nil
	case len(rows) == 1:
		rows = [][]string{{"No dead letters."}}
	}
	return printTable(a.stdout, rows)
}

func (a *app) showLetters(ctx context.Context, s *selection) error {
	for _, r := range s.relays() {
		if err := s.each(ctx, r, func(l deadletter.Letter) error { return a.printLetter(l, s.asJSON) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printLetter(l deadletter.Letter, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, l)
	}
	rows := [][]string{
		{"id", l.ID}, {"source", l.Source}, {"table", l.Table}, {"position", l.Position}, {"committed", l.Committed.Format(time.RFC3339Nano)},
		{"reason", l.Reason.Cause}, {"fix", l.Reason.Fix}, {"row", ""},
	}
	for _, cell := range l.Row {
		value := orNull(cell.Bytes())
		if cell.Omitted > 0 {
			value = fmt.Sprintf("(%d bytes, left out)", cell.Omitted)
		} else if cell.Base64 != nil {
			value = fmt.Sprintf("0x%x", cell.Base64)
		}
		rows = append(rows, []string{"  " + cell.Column, value})
	}
	return printTable(a.stdout, append(rows, nil))
}

// settle runs do for each source that has any of the letters, and prints the results.
func (a *app) settle(ctx context.Context, s *selection, do func(r *relay.Relay, letters map[int64]bool, report func(deadletter.Result)) error) error {
	settled, invalid := 0, 0
	report := func(result deadletter.Result) {
		if settled++; result.Verdict == deadletter.Invalid {
			invalid++
		}
		a.printResult(result, s.asJSON)
	}
	for _, r := range s.relays() {
		letters := map[int64]bool{}
		err := s.each(ctx, r, func(l deadletter.Letter) error {
			letters[l.Place] = true
			return nil
		})
		if err == nil && len(letters) > 0 {
			err = do(r, letters, report)
		}
		if err != nil {
			return err
		}
	}
	if settled == 0 && s.all {
		fmt.Fprintln(a.stderr, "No dead letters.")
	}
	if invalid > 0 {
		return errors.Join(s.missing(), problem.New("%s cannot be published yet", counted(invalid, "dead letter")).
			WithFix("correct the configuration or the schema and retry, or give up with `cdc dlq discard`"))
	}
	return nil
}

func (a *app) printResult(r deadletter.Result, asJSON bool) {
	switch {
	case asJSON:
		_ = printJSON(a.stdout, r) // the work is done, whoever is listening
	case r.Reason != nil:
		fmt.Fprintf(a.stdout, "%s: %s: %s\n", visible(r.ID), r.Verdict, visible(r.Reason.Cause))
	case r.Topics != nil:
		fmt.Fprintf(a.stdout, "%s: %s to %s\n", visible(r.ID), r.Verdict, strings.Join(r.Topics, ", "))
	default:
		fmt.Fprintf(a.stdout, "%s: %s\n", visible(r.ID), r.Verdict)
	}
}

func (a *app) retryLetters(ctx context.Context, s *selection) error {
	return a.settle(ctx, s, func(r *relay.Relay, letters map[int64]bool, report func(deadletter.Result)) error {
		return s.queue(r).Retry(ctx, r, letters, report)
	})
}

func (a *app) discardLetters(ctx context.Context, s *selection) error {
	return a.settle(ctx, s, func(r *relay.Relay, letters map[int64]bool, report func(deadletter.Result)) error {
		if err := a.confirm(ctx, r.Name, s.yes)([]string{"discard " + counted(len(letters), "dead letter") + " for good"}); err != nil {
			return err
		}
		return s.queue(r).Discard(ctx, letters, report)
	})
}
