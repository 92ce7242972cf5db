package main

import (
	"context"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/problem"
)

type resetFlags struct{ from, pass string }

func (a *app) checkpointResetCommand() *cobra.Command {
	var flags resetFlags
	command := &cobra.Command{
		Use:   "reset SOURCE (--from rows|now|POSITION | --pass DIGEST)",
		Short: "Start a source somewhere else, as is needed after a gap",
		Long: `  --from rows       publish the unmarked rows in the tables, then follow the log
  --from now        follow the log from its end, and skip all before
  --from POSITION   follow the log from an LSN, a binlog FILE:OFFSET, or a set of GTIDs that are done

It says what it will discard, and asks first. A running cdc picks up the new checkpoint within 30 s.`,
		Example: "  cdc checkpoint reset order-service --from rows\n  cdc checkpoint reset order-service --from binlog.000003:157 --yes",
		Args:    cobra.MatchAll(oneArg("SOURCE"), flags.check),
		RunE:    action(func(ctx context.Context, args []string) error { return a.reset(ctx, args[0], flags) }),
	}
	command.Flags().StringVar(&flags.from, "from", "", "`WHERE` to start: rows, now or a position")
	command.Flags().StringVar(&flags.pass, "pass", "", "go past the one row, too large to publish, whose `DIGEST` an error gave")
	a.addYesFlag(command)
	return command
}

var digest = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (f *resetFlags) check(command *cobra.Command, _ []string) error {
	if (f.from == "") == (f.pass == "") {
		return misspoken(command, "it takes either --from or --pass")
	}
	if f.pass != "" && !digest.MatchString(f.pass) {
		return problem.New("%q is no row's digest", f.pass).WithFix("copy the command from the source's error, or use --from")
	}
	return nil
}

func (a *app) reset(ctx context.Context, name string, flags resetFlags) error {
	s, err := a.load(name)
	if err != nil {
		return err
	}
	r := s.relay(s.chosen[0])
	if flags.from != "" {
		err = r.Reset(ctx, flags.from, a.confirm(ctx, name))
	} else {
		err = r.Pass(ctx, flags.pass, a.confirm(ctx, name))
	}
	if err != nil {
		return err
	}
	return a.showCheckpoints(ctx, r)
}
