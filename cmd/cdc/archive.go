package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/archive"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
)

func (a *app) archiveCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify [SOURCE...]",
		Short: "Read every file of the archive, and find those that are missing or damaged",
		Long: `Read every file of the archive, and find those that are missing or damaged.

It changes nothing. It exits with 1 if it finds one, or one that must be restored before it can be read.`,
		Example: "  cdc archive verify\n  cdc archive verify order-service --json",
		RunE:    action(func(ctx context.Context, names []string) error { return a.verifyArchive(ctx, names, asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, jsonUsage)
	return group("archive", "Work with the archive", command.Example, command)
}

func (a *app) verifyArchive(ctx context.Context, names []string, asJSON bool) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	if p := s.Sink.NeedsKafka("the archive"); p != nil {
		return exit{exitUsage, p}
	} else if s.Archive.Store == nil {
		return exit{exitUsage, problem.New("%s has no archive", a.configPath).WithFix("add `archive: {url: file:///var/lib/cdc}`")}
	}
	report, err := s.Archive.Store.Verify(ctx, names)
	if err != nil {
		return err
	}
	if len(report.Sources) == 0 && len(report.Problems) == 0 {
		report.Problems = append(report.Problems, problem.New("nothing is archived at archive.url").WithFix("start `cdc run`, or correct the URL"))
	}
	if asJSON {
		err = printJSON(a.stdout, report)
	} else {
		err = a.printArchive(report)
	}
	if err == nil && len(report.Problems) > 0 {
		return exit{status: exitFailed}
	}
	return err
}

func (a *app) printArchive(report archive.Report) error {
	rows := [][]string{{"SOURCE", "TIER", "FILES", "EVENTS", "SIZE"}}
	for _, h := range report.Sources {
		rows = append(rows, []string{h.Source, string(h.Tier), humanize.Comma(int64(h.Files)), humanize.Comma(h.Events), humanize.IBytes(uint64(h.Bytes))})
	}
	if err := printTable(a.stdout, append(rows, nil)); err != nil {
		return err
	}
	printProblems(a.stdout, "warning", report.Warnings)
	printProblems(a.stdout, "problem", report.Problems)
	_, err := fmt.Fprintln(a.stdout, counted(len(report.Problems), "problem")+".")
	return err
}

// addArchivers gives each of all the sources' relays one. A topic that several publish to is the first one's.
func (s *setup) addArchivers(relays []*relay.Relay) {
	if os.Getenv("GOGC") == "" { // with the default, garbage doubles what the Parquet writer holds
		debug.SetGCPercent(50)
	}
	var earlier []func(string) bool
	for i, r := range relays {
		before, own := earlier, topicMatcher(s.Sources[i:i+1], false)
		archiver := &archive.Archiver{Archive: s.Archive.Store, Source: r.Name, Kafka: s.kafka, Log: r.Log, Topics: func(topic string) bool {
			return own(topic) && !slices.ContainsFunc(before, func(matches func(string) bool) bool { return matches(topic) })
		}}
		earlier, r.Companions = append(earlier, own), append(r.Companions, archiver.Run)
	}
}
