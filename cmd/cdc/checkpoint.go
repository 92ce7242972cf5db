package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

func (a *app) checkpointCommand() *cobra.Command {
	return group("checkpoint", "Show where a source is, or start it somewhere else",
		"  cdc checkpoint show\n  cdc checkpoint reset order-service --from rows", a.checkpointShowCommand(), a.checkpointResetCommand())
}

func (a *app) checkpointShowCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "show [SOURCE...]",
		Short:   "Show the stored checkpoints, without disturbing a running cdc",
		Example: "  cdc checkpoint show\n  cdc checkpoint show order-service --json",
		RunE:    action(func(ctx context.Context, names []string) error { return a.showCheckpoints(ctx, names, asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, jsonUsage)
	return command
}

type shownCheckpoint struct {
	Source   string                `json:"source"`
	State    string                `json:"state"`
	Position string                `json:"position,omitempty"`
	Stored   checkpoint.Checkpoint `json:"stored,omitzero"`
	err      error
}

func (a *app) showCheckpoints(ctx context.Context, names []string, asJSON bool) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	shown := forEach(s.relays(), func(r *relay.Relay) shownCheckpoint {
		c, err := r.Checkpoint(ctx)
		if err != nil {
			return shownCheckpoint{Source: r.Name, State: "unknown", err: err}
		}
		shown := shownCheckpoint{Source: r.Name, State: describeState(c), Stored: c}
		if !c.Polled {
			shown.Position = r.Place(c.Position)
		}
		return shown
	})

	var errs []error
	rows := [][]string{{"SOURCE", "STATE", "POSITION", "TABLES"}}
	for _, c := range shown {
		errs = append(errs, c.err)
		rows = append(rows, []string{c.Source, c.State, cmp.Or(c.Position, "-"), cmp.Or(describeTables(c.Stored), "-")})
	}
	if asJSON {
		err = printJSON(a.stdout, shown)
	} else {
		err = printTable(a.stdout, rows)
	}
	return errors.Join(append(errs, err)...)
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

type resetFlags struct {
	from, pass string
	yes        bool
}

func (a *app) checkpointResetCommand() *cobra.Command {
	var flags resetFlags
	command := &cobra.Command{
		Use:   "reset SOURCE (--from rows|now|POSITION | --pass DIGEST)",
		Short: "Start a source somewhere else, as is needed after a gap",
		Long: `Start a source somewhere else, as is needed after a gap.

  --from rows       publish the unmarked rows in the tables, then follow the log
  --from now        follow the log from its end, and skip all before
  --from POSITION   follow the log from an LSN, a binlog FILE:OFFSET, or a set of GTIDs that are done

It says what it will discard, and asks first. A running cdc picks up the new checkpoint within 30 seconds.`,
		Example: "  cdc checkpoint reset order-service --from rows\n  cdc checkpoint reset order-service --from binlog.000003:157 --yes",
		Args:    cobra.ExactArgs(1),
		RunE:    action(func(ctx context.Context, args []string) error { return a.reset(ctx, args[0], flags) }),
	}
	command.Flags().StringVar(&flags.from, "from", "", "`WHERE` to start: rows, now or a position")
	command.Flags().StringVar(&flags.pass, "pass", "", "go past the one row, too large to publish, whose `DIGEST` an error gave")
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, yesUsage)
	command.MarkFlagsOneRequired("from", "pass")
	command.MarkFlagsMutuallyExclusive("from", "pass")
	return command
}

var digest = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (a *app) reset(ctx context.Context, name string, flags resetFlags) error {
	s, err := a.load(name)
	if err != nil {
		return err
	}
	r, confirm := s.relays()[0], a.confirm(ctx, name, flags.yes)
	switch {
	case flags.from != "":
		err = r.Reset(ctx, flags.from, confirm)
	case digest.MatchString(flags.pass):
		err = r.Pass(ctx, flags.pass, confirm)
	default:
		return exit{exitUsage, problem.New("%q is no row's digest", flags.pass).WithFix("copy the command from the source's error, or use --from")}
	}
	if err != nil {
		return err
	}
	return a.showCheckpoints(ctx, []string{name}, false)
}
