package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/debezium"
	"github.com/cdc/cdc/internal/draft"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql"
	"github.com/cdc/cdc/source/postgres"
)

type importFlags struct {
	name, worker, connect, offsets string
	brokers, settings              []string
	yes                            bool
}

func (a *app) importCommand() *cobra.Command {
	var flags importFlags
	command := &cobra.Command{
		Use:   "debezium FILE",
		Short: "Turn an outbox connector's configuration into cdc's, and take over its position",
		Long: `Turn an outbox connector's configuration into cdc's, and take over its position.

By itself it prints the configuration, and names each setting that cdc cannot honour. With --connect
or --offsets, once the connector has been stopped, it writes that configuration unless the file is
there, and stores a checkpoint at the connector's offset. The connector's last transaction may come again.`,
		Example: `  cdc import debezium connector.json --worker connect-distributed.properties
  cdc import debezium connector.json --worker connect-distributed.properties --connect http://localhost:8083`,
		Args: cobra.ExactArgs(1),
		RunE: action(func(ctx context.Context, args []string) error { return a.importDebezium(ctx, args[0], flags) }),
	}
	command.Flags().StringVar(&flags.worker, "worker", "", "the worker's properties `FILE`, for its converters and brokers")
	command.Flags().StringArrayVar(&flags.settings, "set", nil, "add or replace a setting of the connector, as `KEY=VALUE`")
	command.Flags().StringSliceVar(&flags.brokers, "brokers", nil, "Kafka's `HOST:PORT` addresses")
	command.Flags().StringVar(&flags.name, "name", "", "the source's `NAME`; by default the connector's")
	command.Flags().StringVar(&flags.connect, "connect", "", "take over from the Kafka Connect at this `URL`")
	command.Flags().StringVar(&flags.offsets, "offsets", "", "take over from the offsets in this `FILE`, as Kafka Connect gives them")
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, yesUsage)
	command.MarkFlagsMutuallyExclusive("connect", "offsets")
	return group("import", "Take over from another relay", command.Example, command)
}

func (a *app) importDebezium(ctx context.Context, path string, flags importFlags) error {
	connector, src, err := readConnector(path, flags)
	if err != nil {
		return exit{exitUsage, err}
	}
	text, err := a.translate(ctx, connector, src, flags.brokers)
	if err != nil {
		return err
	}
	if needless := connector.Needless(); needless != nil {
		fmt.Fprintln(a.stderr, "not needed:", visible(strings.Join(needless, ", ")))
	}
	printProblems(a.stderr, "differs", connector.Differences)

	if flags.connect == "" && flags.offsets == "" {
		if connector.CanHandOver() {
			fmt.Fprintln(a.stderr, "Nothing was changed. To switch, stop the connector, and run this again with --connect URL.")
		}
		_, err = a.stdout.Write(text)
		return err
	}
	return a.takeOver(ctx, connector, src, text, flags)
}

func readConnector(path string, flags importFlags) (*debezium.Connector, config.Source, error) {
	overrides := map[string]string{}
	for _, setting := range flags.settings {
		key, value, ok := strings.Cut(setting, "=")
		if overrides[strings.TrimSpace(key)] = value; !ok {
			return nil, config.Source{}, problem.New("a --set has no =").WithFix("write --set KEY=VALUE")
		}
	}
	connector, err := debezium.Read(path, flags.worker, overrides)
	if err != nil {
		return nil, config.Source{}, err
	}
	url, err := connector.URL()
	if err != nil {
		return nil, config.Source{}, err
	}
	password, known := connector.Password()
	if given, set := os.LookupEnv(config.PasswordVariable); set {
		password = given
	} else if !known {
		return nil, config.Source{}, problem.New("the connector's database.password comes from a provider").WithFix("put it in $%s", config.PasswordVariable)
	}
	src, err := config.NewSource(url, password)
	src.Name = draft.SourceName(cmp.Or(flags.name, connector.Name))
	return connector, src, err
}

// translate needs the database: the bytes that a converter gives depend on the columns' types.
func (a *app) translate(ctx context.Context, connector *debezium.Connector, src config.Source, brokers []string) ([]byte, error) {
	kafka, err := connector.Kafka(brokers)
	if err != nil {
		return nil, exit{exitUsage, err}
	}
	tables, err := a.capturedTables(ctx, connector, src)
	if err != nil {
		return nil, err
	}
	block, err := connector.Source(src.Name, draft.Expanded(src.SafeURL()), tables)
	if err != nil {
		return nil, exit{exitUsage, err}
	}
	return draft.File("Written by `cdc import debezium` for the connector "+connector.Name+".", kafka, block)
}

func (a *app) capturedTables(ctx context.Context, connector *debezium.Connector, src config.Source) ([]*source.Table, error) {
	everything, err := a.explore(ctx, src, "*.*")
	if err != nil {
		return nil, err
	}
	defer everything.Close()
	all, err := everything.List(ctx)
	if err != nil {
		return nil, err
	}
	names, err := connector.Captured(all)
	if err != nil {
		return nil, err
	}
	db, err := a.explore(ctx, src, names...)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	catalog, err := db.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Concat(catalog.Tables...), nil
}

func (a *app) takeOver(ctx context.Context, connector *debezium.Connector, src config.Source, text []byte, flags importFlags) (err error) {
	var offset debezium.Offset
	switch {
	case !connector.CanHandOver():
		err = problem.New("the connector's slot cannot be taken over").WithFix("run this without --connect and --offsets, and do as it says about plugin.name")
	case flags.connect != "":
		offset, err = connector.FetchOffset(ctx, flags.connect)
	default:
		offset, err = connector.ReadOffset(flags.offsets)
	}
	if err != nil {
		return err
	}

	if _, missing := os.Stat(a.configPath); missing == nil {
		fmt.Fprintf(a.stderr, "Using %s as it is.\n", a.configPath)
	} else if err = a.createConfig(text); err != nil {
		return err
	} else {
		defer func() {
			if err != nil { // without its checkpoint it would start somewhere else
				err = errors.Join(err, os.Remove(a.configPath))
			}
		}()
	}
	if err := os.Setenv(config.PasswordVariable, src.Password.Reveal()); err != nil {
		return err
	}
	if err := a.resetTo(ctx, src.Name, offset, flags.yes); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "%s has the connector's position. Next%s: cdc run -c %s. Then delete the connector, and do not resume it.\n",
		src.Name, passwordReminder(src), a.configPath)
	return err
}

func (a *app) resetTo(ctx context.Context, name string, offset debezium.Offset, yes bool) error {
	s, err := a.load(name)
	if err != nil {
		return err
	}
	db, err := s.open(ctx, s.chosen[0])
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Inspect(ctx); err != nil {
		return err
	}
	place := offset.GTIDs
	switch db := db.(type) {
	case *postgres.Database:
		place, err = db.Resumable(ctx, offset.LSN)
	case *mysql.Database:
		if place == "" {
			place, err = db.Resumable(ctx, offset.File, offset.Position)
		}
	}
	if err != nil {
		return err
	}
	return s.relays()[0].Reset(ctx, place, a.confirm(ctx, name, yes))
}
