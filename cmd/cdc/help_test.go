package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newRoot() *cobra.Command { return (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand() }

func walk(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, sub := range command.Commands() {
		walk(sub, visit)
	}
}

func TestEveryHelpHasExamplesThatParse(t *testing.T) {
	walk(newRoot(), func(command *cobra.Command) {
		path := command.CommandPath()
		status, help, _ := cdc(t, append(strings.Fields(path)[1:], "--help")...)
		if status != 0 || !strings.Contains(help, "Examples:\n  "+path) {
			t.Errorf("%s --help: want status 0 and an example, got %d:\n%s", path, status, help)
		}
		for example := range strings.Lines(command.Example) {
			if !strings.HasPrefix(example, "  "+path) {
				t.Errorf("%s has an example of something else: %s", path, example)
			} else if err := parse(example); err != nil {
				t.Errorf("%s: %v", strings.TrimSpace(example), err)
			}
		}
	})
}

// parse does with a line for the shell all that comes before running it.
func parse(line string) error {
	if end := strings.IndexAny(line, "#>"); end >= 0 {
		line = line[:end]
	}
	command, args, err := newRoot().Find(strings.Fields(line)[1:])
	if err != nil {
		return err
	}
	if err := command.ParseFlags(args); err != nil {
		return err
	}
	if command.HasSubCommands() {
		return unknownCommand(command, strings.Join(args, " "))
	}
	return command.ValidateArgs(command.Flags().Args())
}

func TestAFlagIsTheSameEverywhere(t *testing.T) {
	shapes, meanings := map[string]string{}, map[string]string{}
	walk(newRoot(), func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			shape := flag.Value.Type() + " -" + flag.Shorthand
			if other, ok := shapes[flag.Name]; ok && other != shape {
				t.Errorf("%s --%s is %q, and elsewhere %q", command.CommandPath(), flag.Name, shape, other)
			}
			if other, ok := meanings[flag.Shorthand]; ok && flag.Shorthand != "" && other != flag.Name {
				t.Errorf("%s -%s is --%s, and elsewhere --%s", command.CommandPath(), flag.Shorthand, flag.Name, other)
			}
			shapes[flag.Name], meanings[flag.Shorthand] = shape, flag.Name
		})
	})
}
