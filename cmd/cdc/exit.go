package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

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

func (e exit) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.err) }

// misuse marks an error as one of usage or of the configuration.
func misuse(err error) error { return exit{exitUsage, err} }

// errReported ends a command whose output has said what is wrong.
var errReported = exit{status: exitFailed}

// verdict is the result of a command that looks for problems: its own failure, or else whether it has reported any.
func verdict(err error, foundProblem bool) error {
	if err == nil && foundProblem {
		return errReported
	}
	return err
}

// action adapts the body of a command, whose errors are failures unless they say otherwise.
func action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		err := body(ctx, args)
		if _, hasStatus := errors.AsType[exit](err); err == nil || hasStatus {
			return err
		}
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = problem.New("interrupted")
		}
		return exit{exitFailed, err}
	}
}

var passwordInURL = regexp.MustCompile(`(://[^:/@\s]*:)\S+@`)

// print gives each problem once, however many sources ran into it. A cause may
// quote what was typed, which is a database's URL when that was put in the wrong place.
func (e exit) print(w io.Writer) {
	for _, p := range (seenProblems{}).fresh(problem.List(e.err)) {
		printProblems(w, "error", &problem.Problem{Cause: passwordInURL.ReplaceAllString(p.Cause, "${1}xxxxx@"), Fix: p.Fix})
	}
}
