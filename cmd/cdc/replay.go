package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/replay"
	"github.com/cdc/cdc/transform"
)

type replayFlags struct {
	searchFlags
	to                   string
	perSecond            uint
	yes, restart, asJSON bool
}

func (a *app) replayCommand() *cobra.Command {
	var flags replayFlags
	command := &cobra.Command{
		Use:   "replay --to TOPIC",
		Short: "Send a selection of the published events to a topic",
		Long: `Send a selection of the published events to a topic, with their ids and bytes, in order for each key.

It takes the flags of find, counts the events, and asks first. If it is interrupted, the same command goes on where it was.`,
		Example: "  cdc replay --type order.paid --since 30d --to billing.rebuild\n  cdc replay --key A-17 --to order-service.events --rate 1000 --yes",
		Args:    cobra.NoArgs,
		RunE:    action(func(ctx context.Context, _ []string) error { return a.replay(ctx, &flags) }),
	}
	flags.addTo(command)
	command.Flags().StringVar(&flags.to, "to", "", "the `TOPIC` to send them to, which is created if need be")
	command.Flags().UintVar(&flags.perSecond, "rate", 0, "send at most `N` events a second")
	command.Flags().BoolVar(&flags.restart, "restart", false, "give up an interrupted replay to that topic, and begin anew")
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, yesUsage)
	command.Flags().BoolVar(&flags.asJSON, "json", false, "print the result as JSON")
	_ = command.MarkFlagRequired("to") // it is there
	return command
}

func (a *app) replay(ctx context.Context, flags *replayFlags) error {
	if err := transform.CheckTopic(flags.to); err != nil {
		return exit{exitUsage, problem.New("the topic %q %v", flags.to, err).WithFix("name another with --to")}
	}
	s, q, err := a.search(&flags.searchFlags)
	if err != nil {
		return err
	}
	r := replay.Replay{History: s.history(), Topics: q.Topics, To: flags.to, Own: topicMatcher(s.Sources, false)(flags.to), PerSecond: float64(flags.perSecond)}
	plan, err := planReplay(ctx, r, q, flags)
	if err != nil {
		return err
	}
	sent := plan.Sent
	if plan.Total > 0 {
		consequence := "send it " + counted(int(plan.Total), "event")
		if sent > 0 {
			consequence = fmt.Sprintf("go on with an interrupted replay, which has sent %s of %s", humanize.Comma(sent), counted(int(plan.Total), "event"))
		}
		if err := a.confirm(ctx, "the topic "+r.To, flags.yes)([]string{consequence}); err != nil {
			return err
		}
		show, finish := a.progressBar(plan.Total)
		err = r.Send(ctx, plan, func(n int64) { sent = n; show(n) })
		finish()
	}
	if err != nil && sent > 0 {
		interrupted := problem.New("the replay has stopped after %s of %s", humanize.Comma(sent), humanize.Comma(plan.Total)).WithFix("run the same command to go on")
		return errors.Join(map[bool]error{true: err}[ctx.Err() == nil], interrupted)
	} else if err != nil {
		return err
	}
	if flags.asJSON {
		return printJSON(a.stdout, map[string]any{"to": r.To, "sent": sent})
	}
	_, err = fmt.Fprintf(a.stdout, "%s sent to %s.\n", counted(int(sent), "event"), r.To)
	return err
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

// progressBar draws on a terminal, and elsewhere writes a line now and then.
func (a *app) progressBar(total int64) (show func(done int64), finish func()) {
	const width = 30
	start, end, sometimes := "", "\n", rate.Sometimes{Interval: 5 * time.Second}
	if isTerminal(a.stderr) {
		start, end, sometimes.Interval = "\r", "", 100*time.Millisecond
	}
	show = func(done int64) {
		sometimes.Do(func() {
			filled := int(min(width, width*done/total))
			fmt.Fprintf(a.stderr, "%s[%-*s] %3d%%  %s of %s%s", start, width, strings.Repeat("=", filled), 100*done/total, humanize.Comma(done), humanize.Comma(total), end)
		})
	}
	return show, func() {
		if end == "" {
			fmt.Fprint(a.stderr, "\r\x1b[K")
		}
	}
}
