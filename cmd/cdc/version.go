package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/checkpoint"
)

// stamp is the version that the Makefile gives a build, through the linker.
var stamp string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamp == "" {
		return info.Main.Version
	}
	return stamp
}

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  cdc version\n  cdc version --json",
		Args:    noArgs,
		RunE: action(func(context.Context, []string) error {
			return show(a, a.stdout, build{version(), runtime.Version(), checkpoint.Version}, printBuild)
		}),
	}
	a.addJSONFlag(command, oneDocument)
	return command
}

type build struct {
	Version          string `json:"version"`
	Go               string `json:"go"`
	CheckpointFormat int    `json:"checkpoint_format"`
}

func printBuild(w io.Writer, b build) error {
	_, err := fmt.Fprintf(w, "cdc %s (%s, checkpoint format %d)\n", b.Version, b.Go, b.CheckpointFormat)
	return err
}
