package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/replay"
	"github.com/cdc/cdc/transform"
)

type replayFlags struct {
	searchFlags
	to        string
	perSecond uint
	restart   bool
}

func (a *app) replayCommand() *cobra.Command {
	var flags replayFlags
	command := &cobra.Command{
		Use:   "replay --to TOPIC",
		Short: "Send a selection of the published events to a topic",
		Long: `They keep their ids and bytes, and their order for each key. It takes the flags of find, counts the
events, and asks first. If it is interrupted, the same command goes on where it was.`,
		Example: "  cdc replay --type order.paid --since 30d --to billing.rebuild\n  cdc replay --key A-17 --to order-service.events --rate 1000 --yes",
		Args:    cobra.MatchAll(noArgs, flags.check),
		RunE:    action(func(ctx context.Context, _ []string) error { return a.replay(ctx, &flags) }),
	}
	flags.addTo(command)
	command.Flags().StringVar(&flags.to, "to", "", "the `TOPIC` to send them to, which is created if need be")
	command.Flags().UintVar(&flags.perSecond, "rate", 0, "send at most `N` events a second")
	command.Flags().BoolVar(&flags.restart, "restart", false, "give up an interrupted replay to that topic, and begin anew")
	a.addYesFlag(command)
	a.addJSONFlag(command, oneDocument)
	return command
}

func (f *replayFlags) check(command *cobra.Command, _ []string) error {
	if f.to == "" {
		return misspoken(command, "--to is missing")
	}
	if err := transform.CheckTopic(f.to); err != nil {
		return problem.New("the topic %q %v", f.to, err).WithFix("name another with --to")
	}
	return nil
}

func (a *app) replay(ctx context.Context, flags *replayFlags) error {
	s, q, err := a.search(&flags.searchFlags)
	if err != nil {
		return err
	}
	r := replay.Replay{History: s.history(), Topics: q.Topics, To: flags.to, Own: publishedBy(s.Sources...)(flags.to), PerSecond: float64(flags.perSecond)}
	plan, err := planReplay(ctx, r, q, flags)
	if err != nil {
		return err
	}
	result := replayResult{To: r.To}
	if plan.Total > 0 {
		if result.Sent, err = a.send(ctx, r, plan); err != nil {
			return err
		}
	}
	return show(a, a.stdout, result, printReplayResult)
}

func planReplay(ctx context.Context, r replay.Replay, q history.Query, flags *replayFlags) (plan *replay.Plan, err error) {
	if !flags.restart {
		plan, err = r.Unfinished(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case plan == nil:
		return r.Count(ctx, flags.String(), q)
	case plan.Selection != flags.String():
		return nil, problem.New("a replay to %s is running or was interrupted, with %s", r.To, cmp.Or(plan.Selection, "all events")).
			WithFix("give those flags to go on with it, or add --restart to give it up")
	}
	return plan, nil
}

// send asks, and carries out the plan. Its count includes what an interrupted replay had sent.
func (a *app) send(ctx context.Context, r replay.Replay, plan *replay.Plan) (sent int64, err error) {
	if err := a.confirm(ctx, "the topic "+r.To)([]string{describePlan(plan)}); err != nil {
		return 0, err
	}
	bar, sent := newProgressBar(a.stderr, plan.Total), plan.Sent
	defer bar.erase()
	err = r.Send(ctx, plan, func(n int64) { sent = n; bar.show(n) })
	if err == nil || sent == 0 {
		return sent, err
	}
	stopped := problem.New("the replay has stopped after %s of %s", humanize.Comma(sent), humanize.Comma(plan.Total)).WithFix("run the same command to go on")
	if ctx.Err() != nil { // the user knows why
		return sent, stopped
	}
	return sent, errors.Join(err, stopped)
}

func describePlan(plan *replay.Plan) string {
	if plan.Sent > 0 {
		return fmt.Sprintf("go on with an interrupted replay, which has sent %s of %s", humanize.Comma(plan.Sent), counted(plan.Total, "event"))
	}
	return "send it " + counted(plan.Total, "event")
}

type replayResult struct {
	To   string `json:"to"`
	Sent int64  `json:"sent"`
}

func printReplayResult(w io.Writer, r replayResult) error {
	_, err := fmt.Fprintf(w, "%s sent to %s.\n", counted(r.Sent, "event"), r.To)
	return err
}
