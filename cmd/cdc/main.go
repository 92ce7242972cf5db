// Command cdc publishes the rows of PostgreSQL and MySQL event tables to Kafka.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute runs the command that args name, and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := (&app{stdin: stdin, stdout: stdout, stderr: stderr}).rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	e, ran := errors.AsType[exit](err)
	if !ran {
		e = exit{exitUsage, withUsageFix(command, err)}
	}
	e.print(stderr)
	return e.status
}

func (a *app) rootCommand() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "cdc",
		Short: "Publish the rows of PostgreSQL and MySQL event tables to Kafka",
		Example: `  cdc init postgres://cdc@localhost:5432/shop  # write a configuration for a database
  cdc check                                    # find what is wrong before starting
  cdc run                                      # publish
  cdc tail                                     # watch the events arrive`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: refuseEmpty,
	},
		a.initCommand(), a.checkCommand(), a.previewCommand(), a.runCommand(), a.statusCommand(), a.tailCommand(),
		a.checkpointCommand(), a.removeCommand(), a.dlqCommand(), a.reconcileCommand(), a.traceCommand(), a.findCommand(),
		a.replayCommand(), a.archiveCommand(), a.schemaCommand(), a.importCommand(), a.versionCommand(),
	)
	root.RunE = func(*cobra.Command, []string) error { return root.Help() } // plain `cdc` is a question, and no mistake
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "cdc.yaml", "the configuration `FILE`")
	root.SetFlagErrorFunc(explainFlagError)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	leadWithShort(root)
	addBuiltIns(root)
	return root
}
