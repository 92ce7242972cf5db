package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/transform"
)

type findFlags struct {
	searchFlags
	limit limit
}

func (a *app) findCommand() *cobra.Command {
	var flags findFlags
	command := &cobra.Command{
		Use:   "find",
		Short: "Search the published events, in Kafka and in the archive",
		Long: `It prints the time, the type, the key, the id and the payload of each, in order for each key and
otherwise about oldest first. It needs no database and no running cdc.`,
		Example: "  cdc find --key A-17\n  cdc find --type order.paid --since 2027-03-01 --until 2027-03-31 --json",
		Args:    noArgs,
		RunE:    action(func(ctx context.Context, _ []string) error { return a.find(ctx, &flags) }),
	}
	flags.addTo(command)
	flags.limit.addTo(command)
	a.addJSONFlag(command, "print a line of JSON for each event, with its whole record")
	return command
}

// unbuffered is how many events are printed at once, before speed matters more: a rare one may be minutes from the next.
const unbuffered = 100

func (a *app) find(ctx context.Context, flags *findFlags) error {
	s, q, err := a.search(&flags.searchFlags)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(a.stdout)
	err = s.history().Find(ctx, q, func(e *history.Event) error {
		err := a.printEvent(out, e)
		if err == nil && flags.limit.seen < unbuffered {
			err = out.Flush()
		}
		return flags.limit.after(err)
	})
	if errors.Is(err, errEnough) {
		err = nil
	} else if err == nil && flags.limit.seen == 0 {
		a.note("No events.")
	}
	return errors.Join(out.Flush(), err)
}

type shownEvent struct {
	ID   string    `json:"event_id"`
	Type string    `json:"event_type"`
	Time time.Time `json:"timestamp"`
	shownRecord
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Tier      history.Tier `json:"tier"`
}

func (a *app) printEvent(w io.Writer, e *history.Event) error {
	if a.asJSON {
		return printJSON(w, shownEvent{string(e.ID), string(e.Type), e.Time.UTC(), shownRecordOf(&e.Record), e.Partition, e.Offset, e.Tier})
	}
	_, err := fmt.Fprintf(w, "%s  %s  %s  %s  %s\n", spellTime(e.Time),
		visible(string(e.Type)), visible(string(e.Key)), visible(string(e.ID)), visible(orNull(transform.PartsOf(&e.Record).Payload)))
	return err
}
