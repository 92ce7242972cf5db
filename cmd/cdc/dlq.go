package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

type dlqFlags struct {
	sources, groups  []string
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
			if err := chosen.findQueues(ctx); err != nil {
				return err
			}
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
	list := sub("list", "List the dead letters, oldest first", "  cdc dlq list\n  cdc dlq list --source order-service --json\n  cdc dlq list --group grading", cobra.NoArgs, a.listLetters)
	show := sub("show ID...", "Show a dead letter's reason and its whole row", "  cdc dlq show e-17", cobra.MinimumNArgs(1), a.showLetters)
	retry := sub("retry (ID... | --all)", "Put dead letters through today's configuration, and publish those that now pass",
		"  cdc dlq retry e-17\n  cdc dlq retry --all --source order-service", idsOrAll, a.retryLetters)
	discard := sub("discard (ID... | --all)", "Give dead letters up for good", "  cdc dlq discard e-17\n  cdc dlq discard --all --yes", idsOrAll, a.discardLetters)
	retry.Flags().BoolVar(&flags.all, "all", false, "take every dead letter")
	discard.Flags().BoolVar(&flags.all, "all", false, "take every dead letter")
	discard.Flags().BoolVarP(&flags.yes, "yes", "y", false, yesUsage)

	command := group("dlq", "List, show, retry and discard dead letters", "  cdc dlq list\n  cdc dlq retry --all", list, show, retry, discard)
	command.PersistentFlags().StringSliceVar(&flags.sources, "source", nil, sourceUsage)
	command.PersistentFlags().StringSliceVar(&flags.groups, "group", nil, "only those of the consumer group with this `NAME`")
	command.PersistentFlags().BoolVar(&flags.asJSON, "json", false, "print a JSON object for each dead letter")
	return command
}

// A selection is the dead letters that a command is about: those with some ids, or with none, all.
type selection struct {
	*setup
	dlqFlags
	ids    []string
	found  map[string]bool
	queues []queue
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

type queue struct {
	deadletter.Queue
	relay *relay.Relay // nil for a group's
}

func (q queue) name() string { return cmp.Or(q.Source, "group "+q.Group) }

// findQueues takes those of the sources and of the groups that read from them, unless the flags name some.
func (s *selection) findQueues(ctx context.Context) error {
	if len(s.sources) > 0 || len(s.groups) == 0 {
		for _, r := range s.relays() {
			s.queues = append(s.queues, queue{deadletter.Queue{Source: r.Name, Store: s.store}, r})
		}
	}
	if len(s.groups) == 0 && (len(s.sources) > 0 || s.kafka == nil) {
		return nil
	} else if p := s.Sink.NeedsKafka("--group"); p != nil {
		return exit{exitUsage, p}
	}
	topics, err := s.kafka.ConsumerGroups(ctx)
	known := slices.Sorted(maps.Keys(topics))
	for _, group := range known {
		if slices.Contains(s.groups, group) || len(s.groups) == 0 && slices.ContainsFunc(topics[group], topicMatcher(s.chosen, false)) {
			s.queues = append(s.queues, queue{Queue: deadletter.OfGroup(group, s.store)})
		}
	}
	for _, group := range s.groups {
		if err == nil && !slices.Contains(known, group) {
			return problem.New("the group %q has no topic of dead letters", group).WithFix("correct the name; the nearest is %s", problem.Nearest(group, known))
		}
	}
	return err
}

func (s *selection) each(ctx context.Context, q queue, each func(deadletter.Letter) error) error {
	return q.Each(ctx, func(l deadletter.Letter) error {
		if !s.has(l.ID) {
			return nil
		}
		return each(l)
	})
}

func (a *app) listLetters(ctx context.Context, s *selection) error {
	rows := [][]string{{"ID", "SOURCE", "TABLE", "POSITION", "COMMITTED", "REASON"}}
	for _, q := range s.queues {
		err := s.each(ctx, q, func(l deadletter.Letter) error {
			if s.asJSON {
				return printJSON(a.stdout, l)
			}
			rows = append(rows, []string{l.ID, q.name(), cmp.Or(l.Table, "-"), l.Position, l.Committed.Format(time.RFC3339), l.Reason.Cause})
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
	for _, q := range s.queues {
		if err := s.each(ctx, q, func(l deadletter.Letter) error { return a.printLetter(l, s.asJSON) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printLetter(l deadletter.Letter, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, l)
	}
	rows := slices.DeleteFunc([][]string{
		{"id", l.ID}, {"source", l.Source}, {"group", l.Group}, {"table", l.Table}, {"position", l.Position},
		{"committed", l.Committed.Format(time.RFC3339Nano)}, {"reason", l.Reason.Cause}, {"fix", l.Reason.Fix},
	}, func(row []string) bool { return row[1] == "" })
	rows = append(rows, []string{"row", ""})
	for _, cell := range l.Row {
		rows = append(rows, []string{"  " + cell.Column, cell.String()})
	}
	return printTable(a.stdout, append(rows, nil))
}

// settle runs do for each queue that has any of the letters, and prints the results.
func (a *app) settle(ctx context.Context, s *selection, do func(q queue, letters map[int64]bool, report func(deadletter.Result)) error) error {
	settled, invalid := 0, 0
	report := func(result deadletter.Result) {
		if settled++; result.Verdict == deadletter.Invalid {
			invalid++
		}
		a.printResult(result, s.asJSON)
	}
	for _, q := range s.queues {
		letters := map[int64]bool{}
		err := s.each(ctx, q, func(l deadletter.Letter) error {
			letters[l.Place] = true
			return nil
		})
		if err == nil && len(letters) > 0 {
			err = do(q, letters, report)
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
	return a.settle(ctx, s, func(q queue, letters map[int64]bool, report func(deadletter.Result)) error {
		return q.Retry(ctx, q.relay, letters, report)
	})
}

func (a *app) discardLetters(ctx context.Context, s *selection) error {
	return a.settle(ctx, s, func(q queue, letters map[int64]bool, report func(deadletter.Result)) error {
		if err := a.confirm(ctx, q.name(), s.yes)([]string{"discard " + counted(len(letters), "dead letter") + " for good"}); err != nil {
			return err
		}
		return q.Discard(ctx, letters, report)
	})
}
