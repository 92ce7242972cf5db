package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

type dlqFlags struct {
	sources, groups []string
	all             bool
}

func (a *app) dlqCommand() *cobra.Command {
	flags := &dlqFlags{}
	command := group(&cobra.Command{Use: "dlq", Short: "List, show, retry and discard dead letters"},
		a.dlqListCommand(flags), a.dlqShowCommand(flags), a.dlqRetryCommand(flags), a.dlqDiscardCommand(flags))
	addSourceFlag(command, &flags.sources)
	command.PersistentFlags().StringSliceVar(&flags.groups, "group", nil, "only the consumer group with this `NAME`")
	a.addJSONFlag(command, "print a line of JSON for each dead letter")
	return command
}

// onLetters adapts the body of a command whose arguments are the ids of dead letters.
func (a *app) onLetters(flags *dlqFlags, body func(context.Context, *selection) error) func(*cobra.Command, []string) error {
	return action(func(ctx context.Context, ids []string) error {
		if len(flags.sources) > 0 && len(flags.groups) > 0 {
			return misuse(problem.New("--source and --group both say whose dead letters are meant").WithFix("leave one out"))
		}
		s, err := a.load(flags.sources...)
		if err != nil {
			return err
		}
		s.onlyQueries = true
		queues, err := s.queues(ctx, flags)
		if err != nil {
			return err
		}
		chosen := &selection{queues: queues, ids: ids}
		err = body(ctx, chosen)
		if err == nil && len(ids) == 0 && chosen.found == 0 {
			a.note("No dead letters.")
		}
		return errors.Join(chosen.missing, err)
	})
}

type queue struct {
	deadletter.Queue
	relay *relay.Relay // nil for a group's
}

func (q queue) name() string { return cmp.Or(q.Source, "group "+q.Group) }

// queues returns those of the sources and of the groups that read from them, unless the flags name some.
func (s *setup) queues(ctx context.Context, flags *dlqFlags) (queues []queue, err error) {
	unnamed := len(flags.sources) == 0 && len(flags.groups) == 0
	if len(flags.sources) > 0 || unnamed {
		for _, r := range s.relays() {
			queues = append(queues, queue{deadletter.Queue{Source: r.Name, Store: s.store}, r})
		}
	}
	var groups []string
	if len(flags.groups) > 0 || unnamed && s.kafka != nil {
		groups, err = s.consumerGroups(ctx, flags.groups)
	}
	for _, group := range groups {
		queues = append(queues, queue{Queue: deadletter.OfGroup(group, s.store)})
	}
	return queues, err
}

// consumerGroups returns the named ones, or with no names those that read the chosen sources and keep dead letters.
func (s *setup) consumerGroups(ctx context.Context, names []string) ([]string, error) {
	if err := s.needKafka("--group"); err != nil {
		return nil, err
	}
	topics, err := s.kafka.ConsumerGroups(ctx)
	if err != nil {
		return nil, err
	}
	known := slices.Sorted(maps.Keys(topics))
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, problem.New("the group %q has no topic of dead letters", name).WithFix("correct the name; the nearest is %s", problem.Nearest(name, known))
		}
	}
	isOurs := publishedBy(s.chosen...)
	return slices.DeleteFunc(known, func(group string) bool {
		if len(names) > 0 {
			return !slices.Contains(names, group)
		}
		return !slices.ContainsFunc(topics[group], isOurs)
	}), nil
}

// A selection is the dead letters that a command is about: those with some ids, or with none, all.
type selection struct {
	queues []queue
	ids    []string

	// These are known once each has been through all the queues.
	found   int
	missing error // names the ids that no letter has
}

func (s *selection) each(ctx context.Context, visit func(queue, deadletter.Letter) error) error {
	unseen := slices.Clone(s.ids)
	for _, q := range s.queues {
		err := q.Some(ctx, func(id string) bool { return selects(s.ids, id) }, func(l deadletter.Letter) error {
			s.found++
			unseen = slices.DeleteFunc(unseen, func(id string) bool { return id == l.ID })
			return visit(q, l)
		})
		if err != nil {
			return err
		}
	}
	for _, id := range unseen {
		s.missing = errors.Join(s.missing, problem.New("there is no dead letter %q", id).WithFix("take an id from `cdc dlq list`"))
	}
	return nil
}
