package main

import (
	"cmp"
	"context"
	"fmt"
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
		Long: `It reads a few rows of each to propose a key, a time zone and where the parts of an event are.
The password is the URL's or else $DB_PASSWORD, and is not written down. It changes nothing in the
database, and replaces no file; -c - prints the configuration. For a database without an event
table it prints the SQL for one, and exits with 1.`,
		Example: "  cdc init postgres://cdc@localhost:5432/shop\n  cdc init mysql://cdc@localhost:3306/shop --name order-service --brokers kafka:9092",
		Args:    oneArg("URL"),
		RunE:    action(func(ctx context.Context, args []string) error { return a.init(ctx, args[0], flags) }),
	}
	command.Flags().StringVar(&flags.name, "name", "", "the source's `NAME`; by default the database's")
	command.Flags().StringSliceVar(&flags.brokers, "brokers", []string{"localhost:9092"}, "Kafka's `HOST:PORT` addresses")
	return command
}

// These depend on the kind of database. On MySQL, other schemas are other databases.
var (
	everyTable = map[config.Driver]string{config.Postgres: "*.*", config.MySQL: "*"}
	goodTable  = map[config.Driver]string{config.Postgres: outbox.PostgresTable, config.MySQL: outbox.MySQLTable}
)

func (a *app) init(ctx context.Context, url string, flags initFlags) error {
	src, err := config.NewSource(url, os.Getenv(config.PasswordVariable))
	if err != nil {
		return misuse(err)
	}
	src.Name = draft.SourceName(cmp.Or(flags.name, src.Database()))
	found, err := a.discover(ctx, src)
	if err != nil {
		return err
	}
	if len(found.Tables) == 0 {
		fmt.Fprint(a.stdout, goodTable[src.Driver()])
		return problem.New("this account sees no event table in %s", src.Database()).
			WithFix("create the one above, or grant SELECT on yours, and run this again")
	}
	text, err := firstConfig(src, flags.brokers, found)
	if err != nil {
		return err
	}
	return a.deliverConfig(text, src, found)
}

func (a *app) discover(ctx context.Context, src config.Source) (found draft.Proposal, err error) {
	db, err := a.explore(ctx, src, everyTable[src.Driver()])
	if err != nil {
		return found, err
	}
	defer db.Close()
	catalog, err := db.Inspect(ctx) // what is wrong with the other tables is no matter
	if catalog == nil || err != nil && !problem.Lasting(err) {
		return found, err
	}
	return draft.Discover(ctx, db, catalog)
}

func firstConfig(src config.Source, brokers []string, found draft.Proposal) ([]byte, error) {
	block := new(draft.Block).Set("name", src.Name).Set("url", draft.Expanded(src.SafeURL()))
	if found.AsksStart {
		block.Note("A table has rows, and nothing tells which were sent before. Choose one:").
			Note("start: existing   # publish them all").Note("start: now        # publish only new rows")
	}
	return draft.File("Written by `cdc init`. `cdc preview` shows what the newest rows would become.",
		new(draft.Block).Set("brokers", brokers), block.Set("tables", found.Tables))
}

// deliverConfig prints the configuration, or writes it and says what comes next.
func (a *app) deliverConfig(text []byte, src config.Source, found draft.Proposal) error {
	if a.configPath == "-" {
		_, err := a.stdout.Write(text)
		return err
	}
	if err := a.createConfig(text); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Wrote %s for %s.\n", a.configPath, visible(strings.Join(found.Names, ", ")))
	if found.AsksStart {
		fmt.Fprintln(a.stdout, "Choose its `start`, as the comment there says.")
	}
	_, err := fmt.Fprintf(a.stdout, "Next%s: cdc preview, cdc check, cdc run.\n", passwordReminder(src))
	return err
}
