package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) removeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove SOURCE",
		Short: "Stop a source for good, and drop its slot, publication and checkpoint",
		Long: `Run it before taking the source out of the configuration: a slot that is left behind makes
PostgreSQL keep its WAL. It says what it will discard, and asks first.`,
		Example: "  cdc remove order-service",
		Args:    oneArg("SOURCE"),
		RunE:    action(func(ctx context.Context, args []string) error { return a.remove(ctx, args[0]) }),
	}
	a.addYesFlag(command)
	return command
}

func (a *app) remove(ctx context.Context, name string) error {
	s, err := a.load(name)
	if err != nil {
		return err
	}
	if err := s.relay(s.chosen[0]).Remove(ctx, a.confirm(ctx, name)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "Removed %s. Take it out of %s.\n", name, a.configPath)
	return err
}
