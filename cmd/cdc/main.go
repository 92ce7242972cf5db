// Command cdc publishes the rows of PostgreSQL and MySQL event tables to Kafka.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/problem"
)

// The exit statuses, besides 0.
const (
	exitFailed = 1 // failed, or found a problem
	exitUsage  = 2 // wrong usage or configuration
)

// An exit ends the program with a status. Its error is nil if that has been reported already.
type exit struct {
	status int
	err    error
}

func (e exit) Error() string { return "exit" }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (status int) {
	app := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := &cobra.Command{
		Use:   "cdc",
		Short: "Publish the rows of PostgreSQL and MySQL event tables to Kafka",
		Example: `  cdc init URL  # write a configuration for a database
  cdc check     # find what is wrong before starting
  cdc run       # publish
  cdc tail      # watch the events arrive`,
		SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVarP(&app.configPath, "config", "c", "cdc.yaml", "the configuration `FILE`")
	root.AddCommand(app.runCommand(), app.initCommand(), app.checkCommand(), app.previewCommand(), app.statusCommand(), app.tailCommand(), app.checkpointCommand(),
		app.removeCommand(), app.dlqCommand(), app.reconcileCommand(), app.traceCommand(),
		app.findCommand(), app.replayCommand(), app.archiveCommand(), app.schemaCommand(), app.importCommand(), app.versionCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	e, ran := errors.AsType[exit](err)
	if !ran { // cobra did not like the arguments
		e = exit{exitUsage, problem.New("%v", err).WithFix("see `%s --help`", command.CommandPath())}
	}
	printProblems(stderr, "error", problem.List(e.err))
	return e.status
}

// group returns a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, c := range commands {
		names = append(names, c.Name())
	}
	command := &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("say " + strings.Join(names, " or ")) },
	}
	command.AddCommand(commands...)
	return command
}

// action adapts the body of a command, whose errors are failures unless they say otherwise.
func action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := body(command.Context(), args)
		if _, hasStatus := errors.AsType[exit](err); err == nil || hasStatus {
			return err
		}
		return exit{exitFailed, err}
	}
}
