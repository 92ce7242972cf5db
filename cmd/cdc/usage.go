package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cdc/cdc/internal/problem"
)

// withUsageFix gives a fix to those of cobra's complaints that have none.
func withUsageFix(command *cobra.Command, err error) error {
	if _, hasFix := errors.AsType[*problem.Problem](err); hasFix {
		return err
	}
	return misspoken(command, "%v", err)
}

// misspoken is a mistake that the command's example puts right.
func misspoken(command *cobra.Command, format string, args ...any) *problem.Problem {
	return problem.New(format, args...).WithFix("write it as in `%s`; %s", firstExample(command), seeHelp(command))
}

func seeHelp(command *cobra.Command) string { return "see `" + command.CommandPath() + " --help`" }

func commandNames(parent *cobra.Command) (names []string) {
	for _, command := range parent.Commands() {
		names = append(names, command.Name())
	}
	return names
}

func missingCommand(parent *cobra.Command) error {
	return problem.New("`%s` needs a command", parent.CommandPath()).WithFix("add one of %s", strings.Join(commandNames(parent), ", "))
}

func unknownCommand(parent *cobra.Command, typed string) error {
	return problem.New("`%s` has no command %q", parent.CommandPath(), typed).
		WithFix("the nearest is %s; %s", problem.Nearest(typed, commandNames(parent)), seeHelp(parent))
}

// namesCommand is for `cdc help`, whose arguments are the path of a command.
func namesCommand(help *cobra.Command, path []string) error {
	command, rest, err := help.Root().Find(path)
	if err == nil && len(rest) > 0 && command.HasSubCommands() {
		return unknownCommand(command, rest[0])
	}
	return err
}

// noArgs is for a command that takes only flags.
func noArgs(command *cobra.Command, args []string) error { return atMost(0, command, args) }

// oneArg is for a command that takes one argument, which its usage calls name.
func oneArg(name string) cobra.PositionalArgs {
	return cobra.MatchAll(someArgs(name), func(command *cobra.Command, args []string) error { return atMost(1, command, args) })
}

// someArgs is for a command that takes one or more.
func someArgs(name string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return misspoken(command, "the %s is missing", name)
		}
		return nil
	}
}

func atMost(n int, command *cobra.Command, args []string) error {
	if len(args) <= n {
		return nil
	}
	p := misspoken(command, "`%s` does not expect %q", command.CommandPath(), args[n])
	if command.Flag("source") != nil {
		return p.WithFix("if it is a source, put --source before it; %s", seeHelp(command))
	}
	return p
}

// refuseEmpty catches a shell variable that is not set, which must not come to mean "all" or "the default".
// Only a key can be empty in earnest.
func refuseEmpty(command *cobra.Command, args []string) (err error) {
	if command.Name() == cobra.ShellCompRequestCmd { // its last word is what has yet to be typed
		return nil
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }) {
		return misspoken(command, "an argument is empty")
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "key" && strings.TrimSpace(typedValue(flag)) == "" {
			err = errors.Join(err, problem.New("--%s is empty", flag.Name).WithFix("give it a value, or leave it out"))
		}
	})
	return err
}

// explainFlagError adds the fix to what the flag parser says.
func explainFlagError(command *cobra.Command, err error) error {
	if command.HasSubCommands() { // the flag may well be right for the command that was meant
		if typed := command.Flags().Args(); len(typed) > 0 {
			return unknownCommand(command, typed[0])
		}
		return errors.Join(err, missingCommand(command))
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return problem.New("%v", err).WithFix("%s", insteadOfFlag(command, unknown))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return invalidValue(invalid)
	}
	return err
}

func insteadOfFlag(command *cobra.Command, unknown *pflag.NotExistError) string {
	// In -json, the parser stumbles over the j.
	typed := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	if typed == "source" && strings.Contains(command.Use, "SOURCE") {
		return "name the source without --source"
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest := problem.Nearest(typed, names); nearest != "help" {
		return "the nearest is --" + nearest + "; " + seeHelp(command)
	}
	return seeHelp(command)
}

func invalidValue(invalid *pflag.InvalidValueError) error {
	flag := invalid.GetFlag()
	if p, ok := errors.AsType[*problem.Problem](invalid); ok {
		return problem.New("--%s: %s", flag.Name, p.Cause).WithFix("%s", p.Fix)
	}
	if flag.Value.Type() == "uint" {
		return problem.New("--%s cannot be %q", flag.Name, invalid.GetValue()).WithFix("write a positive whole number, such as 10")
	}
	return invalid
}
