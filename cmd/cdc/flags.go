package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cdc/cdc/internal/moment"
)

// The flags in this file are those that several commands have, so that each means the same everywhere.

const oneDocument = "print the report as JSON"

func (a *app) addJSONFlag(command *cobra.Command, usage string) {
	command.PersistentFlags().BoolVar(&a.asJSON, "json", false, usage)
}

func (a *app) addYesFlag(command *cobra.Command) {
	command.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask first")
}

// addSourceFlag is for a command whose arguments are something other than sources.
func addSourceFlag(command *cobra.Command, names *[]string) {
	command.PersistentFlags().StringSliceVar(names, "source", nil, "only the source with this `NAME`")
}

// typedValue spells a flag's value without the brackets that a list is printed in.
func typedValue(flag *pflag.Flag) string { return strings.Trim(flag.Value.String(), "[]") }

// A limit is the value of --count for a stream of records. Zero is no limit.
type limit struct{ count, seen uint }

var errEnough = errors.New("enough records")

func (l *limit) addTo(command *cobra.Command) {
	command.Flags().UintVarP(&l.count, "count", "n", 0, "stop after `N` events")
}

// after counts a record, whose printing gave err, and returns errEnough if it was the last one wanted.
func (l *limit) after(err error) error {
	if l.seen++; err == nil && l.seen == l.count {
		return errEnough
	}
	return err
}

const timeUsage = "RFC 3339, a date in UTC, or how long ago, such as 1h or 7d"

// A timeFlag is the value of a flag for a time.
type timeFlag struct {
	time.Time
	typed string
	end   bool // whether a date stands for its end
}

func (f *timeFlag) Set(text string) (err error) {
	f.typed = text
	f.Time, err = moment.Parse(text, time.Now(), f.end)
	return err
}

func (f *timeFlag) String() string { return f.typed }
func (*timeFlag) Type() string     { return "TIME" }
