package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/sink"
)

type tailFlags struct {
	fromBeginning, deadLetters bool
	limit                      limit
}

func (a *app) tailCommand() *cobra.Command {
	var flags tailFlags
	command := &cobra.Command{
		Use:     "tail [SOURCE...]",
		Short:   "Print events as they arrive",
		Long:    "It prints the topic, the key and the value of what a read_committed consumer sees, and joins no group.",
		Example: "  cdc tail\n  cdc tail order-service --from-beginning --count 10 --json\n  cdc tail --dead-letters --from-beginning",
		RunE:    action(func(ctx context.Context, names []string) error { return a.tail(ctx, names, flags) }),
	}
	command.Flags().BoolVar(&flags.fromBeginning, "from-beginning", false, "start with the oldest records")
	command.Flags().BoolVar(&flags.deadLetters, "dead-letters", false, "print dead letters in place of events")
	flags.limit.addTo(command)
	a.addJSONFlag(command, "print a line of JSON for each record, with its headers")
	return command
}

func (a *app) tail(ctx context.Context, names []string, flags tailFlags) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	tail := sink.Tail{Wants: publishedBy(s.chosen...), FromBeginning: flags.fromBeginning, Following: a.noteFollowing}
	if flags.deadLetters {
		tail.Wants = deadLettersOf(s.chosen)
	}
	err = s.store.Follow(ctx, tail, func(r *sink.Record) error { return flags.limit.after(a.printRecord(r)) })
	if errors.Is(err, errEnough) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (a *app) noteFollowing(topics []string) {
	if len(topics) == 0 {
		a.note("Waiting for a topic to appear; `cdc run` creates them.")
		return
	}
	a.note("Following %s", strings.Join(slices.Sorted(slices.Values(topics)), ", "))
}

func (a *app) printRecord(r *sink.Record) error {
	if a.asJSON {
		return printJSON(a.stdout, shownRecordOf(r))
	}
	_, err := fmt.Fprintf(a.stdout, "%s  %s  %s\n", r.Topic, visible(string(r.Key)), visible(orNull(r.Value)))
	return err
}
