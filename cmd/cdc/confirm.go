package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

// confirm says what a command is about to do, and unless --yes was given, asks.
func (a *app) confirm(ctx context.Context, subject string) relay.Confirm {
	return func(consequences []string) error {
		a.note("For %s, this will:", visible(subject))
		for _, c := range consequences {
			a.note("  - %s", visible(c))
		}
		if a.yes {
			return nil
		}
		return a.ask(ctx)
	}
}

func (a *app) ask(ctx context.Context) error {
	fmt.Fprint(a.stderr, "Go on? [y/N] ")
	answer, err := readLine(ctx, a.stdin)
	if err != nil || !isTerminal(a.stdin) { // no echo has ended the line
		fmt.Fprintln(a.stderr)
	}
	switch answer = strings.ToLower(strings.TrimSpace(answer)); {
	case answer == "y" || answer == "yes":
		return nil
	case errors.Is(err, io.EOF):
		return problem.New("nothing was changed, as there was no answer").WithFix("in a script, add --yes")
	}
	return problem.New("nothing was changed")
}

// readLine gives up when ctx ends, as it does on Ctrl-C. The program is then about to exit.
func readLine(ctx context.Context, r io.Reader) (string, error) {
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = bufio.NewReader(r).ReadString('\n')
		read <- err
	}()
	select {
	case err := <-read:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
