package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/problem"
)

func (a *app) dlqRetryCommand(flags *dlqFlags) *cobra.Command {
	return flags.takeIDsOrAll(&cobra.Command{
		Use:     "retry (ID... | --all)",
		Short:   "Put dead letters through today's configuration, and publish those that now pass",
		Long:    "It exits with 1 if one of them is still invalid.",
		Example: "  cdc dlq retry e-17\n  cdc dlq retry --all --source order-service",
		RunE:    a.onLetters(flags, a.retryLetters),
	})
}

func (a *app) dlqDiscardCommand(flags *dlqFlags) *cobra.Command {
	command := flags.takeIDsOrAll(&cobra.Command{
		Use:     "discard (ID... | --all)",
		Short:   "Give dead letters up for good",
		Long:    "It counts them, and asks first.",
		Example: "  cdc dlq discard e-17\n  cdc dlq discard --all --yes",
		RunE:    a.onLetters(flags, a.discardLetters),
	})
	a.addYesFlag(command)
	return command
}

func (f *dlqFlags) takeIDsOrAll(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&f.all, "all", false, "take every dead letter")
	command.Args = func(_ *cobra.Command, ids []string) error {
		if f.all == (len(ids) > 0) {
			return misspoken(command, "it takes either ids or --all")
		}
		return nil
	}
	return command
}

// A pile is the places of the selected letters in one queue.
type pile struct {
	queue
	places map[int64]bool
}

func (s *selection) piles(ctx context.Context) (piles []pile, err error) {
	err = s.each(ctx, func(q queue, l deadletter.Letter) error {
		if len(piles) == 0 || piles[len(piles)-1].name() != q.name() {
			piles = append(piles, pile{q, map[int64]bool{}})
		}
		piles[len(piles)-1].places[l.Place] = true
		return nil
	})
	return piles, err
}

func (a *app) retryLetters(ctx context.Context, s *selection) error {
	piles, err := s.piles(ctx)
	if err != nil {
		return err
	}
	invalid := 0
	report := func(r deadletter.Result) {
		if r.Verdict == deadletter.Invalid {
			invalid++
		}
		a.showResult(r)
	}
	for _, p := range piles {
		if err := p.Retry(ctx, p.relay, p.places, report); err != nil {
			return err
		}
	}
	if invalid > 0 {
		return problem.New("%s cannot be published yet", counted(invalid, "dead letter")).
			WithFix("correct the configuration or the schema and retry, or give up with `cdc dlq discard`")
	}
	return nil
}

// discardLetters asks once for all the queues, so that a refusal leaves every one as it was.
func (a *app) discardLetters(ctx context.Context, s *selection) error {
	piles, err := s.piles(ctx)
	if err != nil || len(piles) == 0 {
		return err
	}
	var names []string
	for _, p := range piles {
		names = append(names, p.name())
	}
	if err := a.confirm(ctx, strings.Join(names, " and "))([]string{"discard " + counted(s.found, "dead letter") + " for good"}); err != nil {
		return err
	}
	for _, p := range piles {
		if err := p.Discard(ctx, p.places, a.showResult); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) showResult(r deadletter.Result) {
	_ = show(a, a.stdout, r, printResult) // the work is done, whoever is listening
}

func printResult(w io.Writer, r deadletter.Result) error {
	line := fmt.Sprintf("%s: %s", r.ID, r.Verdict)
	if r.Reason != nil {
		line += ": " + r.Reason.Cause
	} else if r.Topics != nil {
		line += " to " + strings.Join(r.Topics, ", ")
	}
	_, err := fmt.Fprintln(w, visible(line))
	return err
}
