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

func (a *app) findCommand() *cobra.Command {
	var flags searchFlags
	var count uint
	var asJSON bool
	command := &cobra.Command{
		Use:   "find",
		Short: "Search the published events, in Kafka and in the archive",
		Long: `Search the published events, in Kafka and in the archive.

It prints the time, the type, the key, the id and the payload of each, in order for each key and otherwise about oldest first.
It needs no database and no running cdc.`,
		Example: "  cdc find --key A-17\n  cdc find --type order.paid --since 2027-03-01 --until 2027-03-31 --json",
		Args:    cobra.NoArgs,
		RunE:    action(func(ctx context.Context, _ []string) error { return a.find(ctx, &flags, count, asJSON) }),
	}
	flags.addTo(command)
	command.Flags().UintVarP(&count, "count", "n", 0, "stop after `N` events")
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each event, with its whole record")
	return command
}

func (a *app) find(ctx context.Context, flags *searchFlags, count uint, asJSON bool) error {
	s, q, err := a.search(flags)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(a.stdout)
	var found uint
	err = s.history().Find(ctx, q, func(e *history.Event) error {
		err := printEvent(out, e, asJSON)
		if found++; err == nil && found == count {
			return errEnough
		} else if err == nil && found < 100 { // the first come at once
			return out.Flush()
		}
		return err
	})
	if errors.Is(err, errEnough) {
		err = nil
	} else if err == nil && found == 0 {
		fmt.Fprintln(a.stderr, "No events.")
	}
	return errors.Join(out.Flush(), err)
}

func printEvent(w io.Writer, e *history.Event, asJSON bool) error {
	if asJSON {
		return printJSON(w, struct {
			ID   string    `json:"event_id"`
			Type string    `json:"event_type"`
			Time time.Time `json:"timestamp"`
			shownRecord
			Partition int32        `json:"partition"`
			Offset    int64        `json:"offset"`
			Tier      history.Tier `json:"tier"`
		}{string(e.ID), string(e.Type), e.Time.UTC(), show(&e.Record), e.Partition, e.Offset, e.Tier})
	}
	_, err := fmt.Fprintf(w, "%s  %s  %s  %s  %s\n", e.Time.UTC().Format("2006-01-02T15:04:05.000Z"),
		visible(string(e.Type)), visible(string(e.Key)), visible(string(e.ID)), visible(orNull(transform.PartsOf(&e.Record).Payload)))
	return err
}
