package main

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/archive"
	"github.com/cdc/cdc/internal/problem"
)

func (a *app) archiveCommand() *cobra.Command {
	verify := &cobra.Command{
		Use:     "verify [SOURCE...]",
		Short:   "Read every file of the archive, and find those that are missing or damaged",
		Long:    "It changes nothing. It exits with 1 if it finds one, or one that must be restored before it can be read.",
		Example: "  cdc archive verify\n  cdc archive verify order-service --json",
		RunE:    action(a.verifyArchive),
	}
	a.addJSONFlag(verify, oneDocument)
	return group(&cobra.Command{Use: "archive", Short: "Work with the archive"}, verify)
}

func (a *app) verifyArchive(ctx context.Context, names []string) error {
	s, err := a.load(names...)
	if err != nil {
		return err
	}
	if err := s.needKafka("the archive"); err != nil {
		return err
	}
	if s.Archive.Store == nil {
		return misuse(problem.New("%s has no archive", a.configPath).WithFix("add `archive: {url: file:///var/lib/cdc}`"))
	}
	report, err := s.Archive.Store.Verify(ctx, names)
	if err != nil {
		return err
	}
	if len(report.Sources) == 0 && len(report.Problems) == 0 {
		report.Problems = append(report.Problems, problem.New("nothing is archived at archive.url").WithFix("start `cdc run`, or correct the URL"))
	}
	return verdict(show(a, a.stdout, report, printArchive), len(report.Problems) > 0)
}

func printArchive(w io.Writer, report archive.Report) error {
	rows := [][]string{{"SOURCE", "TIER", "FILES", "EVENTS", "SIZE"}}
	for _, h := range report.Sources {
		rows = append(rows, []string{h.Source, string(h.Tier), humanize.Comma(int64(h.Files)), humanize.Comma(h.Events), humanize.IBytes(uint64(h.Bytes))})
	}
	if err := printTable(w, append(rows, nil)); err != nil {
		return err
	}
	printProblems(w, "warning", report.Warnings...)
	printProblems(w, "problem", report.Problems...)
	_, err := fmt.Fprintln(w, counted(len(report.Problems), "problem")+".")
	return err
}
