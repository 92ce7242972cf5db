package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/schema"
)

func (a *app) schemaCommand() *cobra.Command {
	var dir string
	check := &cobra.Command{
		Use:     "check [EVENT_TYPE...]",
		Short:   "Find versions that would break consumers, and field names that are not snake_case",
		Long:    "Each version is held against the one before it. It exits with 1 if it finds anything.",
		Example: "  cdc schema check\n  cdc schema check order.created --dir ./schemas --json",
		RunE:    action(func(ctx context.Context, types []string) error { return a.checkSchemas(ctx, dir, types) }),
	}
	check.Flags().StringVar(&dir, "dir", "", "check this `FOLDER`, and read no configuration")
	a.addJSONFlag(check, oneDocument)
	return group(&cobra.Command{Use: "schema", Short: "Work with the payloads' JSON Schemas"}, check)
}

func (a *app) schemaStore(dir string) (schema.Store, error) {
	if dir != "" {
		if _, err := os.Stat(dir); err != nil { // the store's own fix would speak of the configuration
			return nil, misuse(problem.New("cannot read the schemas: %v", err).WithFix("name their folder with --dir"))
		}
		return schema.NewFolder(dir), nil
	}
	s, err := a.load()
	if err != nil {
		return nil, err
	}
	if s.Schemas.Store == nil {
		return nil, misuse(problem.New("%s has no schemas", a.configPath).WithFix("add `schemas: {dir: FOLDER}`, or use --dir"))
	}
	return s.Schemas.Store, nil
}

func (a *app) checkSchemas(ctx context.Context, dir string, types []string) error {
	store, err := a.schemaStore(dir)
	if err != nil {
		return err
	}
	findings, count, err := schema.Review(ctx, store, types)
	if err != nil && count == 0 { // "No problems" would be no answer
		return err
	}
	if a.asJSON {
		err = errors.Join(err, printJSON(a.stdout, append([]schema.Finding{}, findings...))) // [] rather than null
	} else {
		err = errors.Join(err, printFindings(a.stdout, findings, count))
	}
	return verdict(err, len(findings) > 0)
}

func printFindings(w io.Writer, findings []schema.Finding, schemas int) error {
	for _, f := range findings {
		printProblems(w, "problem", problem.New("%s %s, %s: %s", f.Type, f.Version, f.Field, f.Cause).WithFix("%s", f.Fix))
	}
	_, err := fmt.Fprintf(w, "%s in %s.\n", counted(len(findings), "problem"), strings.ToLower(counted(schemas, "schema")))
	return err
}
