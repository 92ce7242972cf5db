package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/relay"
)

func (a *app) checkpointCommand() *cobra.Command {
	return group(&cobra.Command{Use: "checkpoint", Short: "Show where a source is, or start it somewhere else"},
		a.checkpointShowCommand(), a.checkpointResetCommand())
}

func (a *app) checkpointShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show [SOURCE...]",
		Short:   "Show the stored checkpoints, without disturbing a running cdc",
		Example: "  cdc checkpoint show\n  cdc checkpoint show order-service --json",
		RunE: action(func(ctx context.Context, names []string) error {
			s, err := a.load(names...)
			if err != nil {
				return err
			}
			return a.showCheckpoints(ctx, s.relays()...)
		}),
	}
	a.addJSONFlag(command, oneDocument)
	return command
}

type shownCheckpoint struct {
	Source   string                `json:"source"`
	State    string                `json:"state"`
	Position string                `json:"position,omitempty"`
	Stored   checkpoint.Checkpoint `json:"stored,omitzero"`
	err      error
}

func (a *app) showCheckpoints(ctx context.Context, relays ...*relay.Relay) error {
	shown := forEach(relays, func(r *relay.Relay) shownCheckpoint { return readCheckpoint(ctx, r) })
	err := show(a, a.stdout, shown, printCheckpoints)
	for _, c := range shown {
		err = errors.Join(err, c.err)
	}
	return err
}

func readCheckpoint(ctx context.Context, r *relay.Relay) shownCheckpoint {
	c, err := r.Checkpoint(ctx)
	if err != nil {
		return shownCheckpoint{Source: r.Name, State: "unknown", err: err}
	}
	shown := shownCheckpoint{Source: r.Name, State: describeState(c), Stored: c}
	if !c.Polled {
		shown.Position = r.Place(c.Position)
	}
	return shown
}

func printCheckpoints(w io.Writer, shown []shownCheckpoint) error {
	rows := [][]string{{"SOURCE", "STATE", "POSITION", "TABLES"}}
	for _, c := range shown {
		rows = append(rows, []string{c.Source, c.State, cmp.Or(c.Position, "-"), cmp.Or(describeTables(c.Stored), "-")})
	}
	return printTable(w, rows)
}

func describeState(c checkpoint.Checkpoint) string {
	switch {
	case c.State != checkpoint.Active:
		return string(c.State)
	case c.Polled:
		return "poll"
	case len(c.Tables) == 0:
		return "new"
	case len(c.Backfills) > 0:
		return "backfill"
	}
	return "log"
}

func describeTables(c checkpoint.Checkpoint) string {
	var tables []string
	for _, table := range c.Tables {
		for _, b := range c.Backfills {
			if b.Table == table {
				table += fmt.Sprintf(" (%d rows scanned so far)", b.Rows)
			}
		}
		tables = append(tables, table)
	}
	return strings.Join(tables, ", ")
}
