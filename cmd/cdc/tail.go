package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/sink"
)

type tailFlags struct {
	fromBeginning, deadLetters, asJSON bool
	count                              uint
}

func (a *app) tailCommand() *cobra.Command {
	var flags tailFlags
	command := &cobra.Command{
		Use:   "tail [SOURCE...]",
		Short: "Print events as they arrive",
		Long: `Print events as they arrive: the topic, the key and the value of each.

It shows what a read_committed consumer sees, and joins no consumer group.`,
		Example: "  cdc tail\n  cdc tail order-service --from-beginning --count 10 --json\n  cdc tail --dead-letters --from-beginning",
		RunE:    action(func(ctx context.Context, names []string) error { return a.tail(ctx, names, flags) }),
	}
	command.Flags().BoolVar(&flags.fromBeginning, "from-beginning", false, "start with the oldest records")
	command.Flags().BoolVar(&flags.deadLetters, "dead-letters", false, "print dead letters in place of events")
	command.Flags().UintVarP(&flags.count, "count", "n", 0, "stop after `N` records")
	command.Flags().BoolVar(&flags.asJSON, "json", false, "print a JSON object for each record, with its headers")
	return command
}

var errEnough = errors.New("enough records")

func (a *app) tail(ctx context.Context, names []string, flags tailFlags) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	tail := sink.Tail{Wants: topicMatcher(s.chosen, flags.deadLetters), FromBeginning: flags.fromBeginning, Following: func(topics []string) {
		if slices.Sort(topics); len(topics) == 0 {
			fmt.Fprintln(a.stderr, "Waiting for a topic to appear; `cdc run` creates them.")
		} else {
			fmt.Fprintln(a.stderr, "Following", strings.Join(topics, ", "))
		}
	}}
	var printed uint
	err = s.store.Follow(ctx, tail, func(r *sink.Record) error {
		err := a.printRecord(r, flags.asJSON)
		if printed++; err == nil && printed == flags.count {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) || ctx.Err() != nil {
		return nil
	}
	return err
}

func topicMatcher(sources []config.Source, deadLetters bool) func(topic string) bool {
	var matchers []func(string) bool
	for _, src := range sources {
		if deadLetters {
			matchers = append(matchers, func(topic string) bool { return topic == sink.DeadLetterTopic(src.Name) })
			continue
		}
		for _, t := range src.Tables {
			matchers = append(matchers, t.TopicMatcher(src.Name))
		}
	}
	return func(topic string) bool {
		return slices.ContainsFunc(matchers, func(matches func(string) bool) bool { return matches(topic) })
	}
}

func (a *app) printRecord(r *sink.Record, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, show(r))
	}
	_, err := fmt.Fprintf(a.stdout, "%s  %s  %s\n", r.Topic, visible(string(r.Key)), visible(orNull(r.Value)))
	return err
}
