package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/schema"
)

func (a *app) schemaCommand() *cobra.Command {
	var asJSON bool
	var dir string
	command := &cobra.Command{
		Use:   "check [EVENT_TYPE...]",
		Short: "Find versions that would break consumers, and field names that are not snake_case",
		Long: `Find versions that would break consumers, and field names that are not snake_case.

Each version is held against the one before it. It exits with 1 if it finds anything.`,
		Example: "  cdc schema check\n  cdc schema check order.created --dir ./schemas --json",
		RunE:    action(func(ctx context.Context, types []string) error { return a.checkSchemas(ctx, dir, types, asJSON) }),
	}
	command.Flags().StringVar(&dir, "dir", "", "check this `FOLDER`, and read no configuration")
	command.Flags().BoolVar(&asJSON, "json", false, jsonUsage)
	return group("schema", "Work with the payloads' JSON Schemas", command.Example, command)
}

func (a *app) schemaStore(dir string) (schema.Store, error) {
	if dir != "" {
		return schema.NewFolder(dir), nil
	}
	s, err := a.load()
	if err != nil {
		return nil, err
	}
	if s.Schemas.Store == nil {
		return nil, exit{exitUsage, problem.New("%s has no schemas", a.configPath).WithFix("add `schemas: {dir: FOLDER}`, or use --dir")}
	}
	return s.Schemas.Store, nil
}

func (a *app) checkSchemas(ctx context.Context, dir string, types []string, asJSON bool) error {
	store, err := a.schemaStore(dir)
	if err != nil {
		return err
	}
	findings, count, err := schema.Review(ctx, store, types)
	if asJSON {
		if err := printJSON(a.stdout, append([]schema.Finding{}, findings...)); err != nil {
			return err
		}
	} else {
		for _, f := range findings {
			printProblems(a.stdout, "problem", []*problem.Problem{{Cause: fmt.Sprintf("%s %s, %s: %s", f.Type, f.Version, f.Field, f.Cause), Fix: f.Fix}})
		}
		fmt.Fprintf(a.stdout, "%s in %s.\n", counted(len(findings), "problem"), counted(count, "schema"))
	}
	if err == nil && len(findings) > 0 {
		return exit{status: exitFailed}
	}
	return err
}
