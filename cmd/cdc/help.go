package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// leadWithShort starts each description with its command's summary, which cobra would otherwise leave out.
func leadWithShort(command *cobra.Command) {
	command.Long = strings.TrimSpace(command.Short + ".\n\n" + command.Long)
	for _, sub := range command.Commands() {
		leadWithShort(sub)
	}
}

// addBuiltIns adds cobra's own commands ahead of time, so as to give them examples like the rest.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example, command.Args = "  cdc help checkpoint reset", namesCommand
		case "completion":
			command.Example = "  cdc completion bash > cdc.bash"
			for _, shell := range command.Commands() {
				shell.Example = fmt.Sprintf("  cdc completion %s > cdc.%[1]s", shell.Name())
			}
			group(command)
		}
	}
}

// group makes parent a command that only holds others. Unless it has examples, it shows the first of each of theirs.
func group(parent *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	parent.AddCommand(commands...)
	parent.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownCommand(parent, args[0])
		}
		return nil
	}
	parent.RunE = func(*cobra.Command, []string) error { return missingCommand(parent) }
	var examples []string
	for _, command := range commands {
		examples = append(examples, firstExample(command))
	}
	parent.Example = cmp.Or(parent.Example, "  "+strings.Join(examples, "\n  "))
	return parent
}

func firstExample(command *cobra.Command) string {
	first, _, _ := strings.Cut(command.Example, "\n")
	return strings.TrimSpace(first)
}
