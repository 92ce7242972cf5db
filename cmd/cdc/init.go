package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/draft"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/outbox"
)

type initFlags struct {
	name    string
	brokers []string
}

func (a *app) initCommand() *cobra.Command {
	var flags initFlags
	command := &cobra.Command{
		Use:   "init URL",
		Short: "Find the event tables in a database, and write a configuration for them",
		Long: `Find the event tables in a database, and write a configuration for them.

It reads a few rows of each to propose a key, a time zone and where the parts of an event are.
The password is the URL's or else $DB_PASSWORD, and is not written down. It changes nothing in the
database, and replaces no file; -c - prints the configuration. For a database without an event
table it prints the SQL for one, and exits with 1.`,
		Example: "  cdc init postgres://cdc@localhost:5432/shop\n  cdc init mysql://cdc@localhost:3306/shop --name order-service --brokers kafka:9092",
		Args:    cobra.ExactArgs(1),
		RunE:    action(func(ctx context.Context, args []string) error { return a.init(ctx, args[0], flags) }),
	}
	command.Flags().StringVar(&flags.name, "name", "", "the source's `NAME`; by default the database's")
	command.Flags().StringSliceVar(&flags.brokers, "brokers", []string{"localhost:9092"}, "Kafka's `HOST:PORT` addresses")
	return command
}

func (a *app) init(ctx context.Context, url string, flags initFlags) error {
	src, err := config.NewSource(url, os.Getenv(config.PasswordVariable))
	if err != nil {
		return exit{exitUsage, err}
	}
	src.Name = draft.SourceName(cmp.Or(flags.name, src.Database()))
	db, err := a.explore(ctx, src, map[config.Driver]string{config.Postgres: "*.*", config.MySQL: "*"}[src.Driver()])
	if err != nil {
		return err
	}
	defer db.Close()
	catalog, err := db.Inspect(ctx) // what is wrong with the other tables is no matter
	if catalog == nil || err != nil && !problem.Lasting(err) {
		return err
	}
	found, err := draft.Discover(ctx, db, catalog)
	if err != nil {
		return err
	}
	if len(found.Tables) == 0 {
		fmt.Fprint(a.stdout, goodTable[src.Driver()])
		return problem.New("this account sees no event table in %s", src.Database()).
			WithFix("create the one above, or grant SELECT on yours, and run this again")
	}

	block := new(draft.Block).Set("name", src.Name).Set("url", draft.Expanded(src.SafeURL()))
	if found.AsksStart {
		block.Note("A table has rows, and nothing tells which were sent before. Choose one:").
			Note("start: existing   # publish them all").Note("start: now        # publish only new rows")
	}
	text, err := draft.File("Written by `cdc init`. `cdc preview` shows what the newest rows would become.",
		new(draft.Block).Set("brokers", flags.brokers), block.Set("tables", found.Tables))
	if err != nil {
		return err
	}
	if a.configPath == "-" {
		_, err = a.stdout.Write(text)
		return err
	}
	if err := a.createConfig(text); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Wrote %s for %s.\n", a.configPath, visible(strings.Join(found.Names, ", ")))
	if found.AsksStart {
		fmt.Fprintln(a.stdout, "Choose its `start`, as the comment there says.")
	}
	_, err = fmt.Fprintf(a.stdout, "Next%s: cdc preview, cdc check, cdc run.\n", passwordReminder(src))
	return err
}

func passwordReminder(src config.Source) string {
	if !strings.Contains(src.SafeURL(), config.PasswordVariable) {
		return ""
	}
	return ", with the password in $" + config.PasswordVariable
}

func (a *app) createConfig(text []byte) error {
	file, err := os.OpenFile(a.configPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return problem.New("%s is there already", a.configPath).WithFix("name another file with -c, or print the configuration with -c -")
	} else if err != nil {
		return problem.New("cannot write the configuration: %v", err).WithFix("name another file with -c")
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

var goodTable = map[config.Driver]string{config.Postgres: outbox.PostgresTable, config.MySQL: outbox.MySQLTable}
