package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/debezium"
	"github.com/cdc/cdc/internal/draft"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

type importFlags struct {
	name, worker, connect, offsets string
	brokers, settings              []string
}

func (a *app) importCommand() *cobra.Command {
	var flags importFlags
	command := &cobra.Command{
		Use:   "debezium FILE",
		Short: "Turn an outbox connector's configuration into cdc's, and take over its position",
		Long: `By itself it prints the configuration, and names each setting that cdc cannot honour. With --connect
or --offsets, once the connector has been stopped, it writes that configuration unless the file is
there, and stores a checkpoint at the connector's offset. The connector's last transaction may come again.`,
		Example: `  cdc import debezium connector.json --worker connect-distributed.properties
  cdc import debezium connector.json --worker connect-distributed.properties --connect http://localhost:8083`,
		Args: oneArg("FILE"),
		RunE: action(func(ctx context.Context, args []string) error { return a.importDebezium(ctx, args[0], flags) }),
	}
	flags.addTo(command)
	a.addYesFlag(command)
	return group(&cobra.Command{Use: "import", Short: "Take over from another relay"}, command)
}

func (f *importFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.worker, "worker", "", "the worker's properties `FILE`, for its converters and brokers")
	flags.StringArrayVar(&f.settings, "set", nil, "add or replace a setting of the connector, as `KEY=VALUE`")
	flags.StringSliceVar(&f.brokers, "brokers", nil, "Kafka's `HOST:PORT` addresses")
	flags.StringVar(&f.name, "name", "", "the source's `NAME`; by default the connector's")
	flags.StringVar(&f.connect, "connect", "", "take over from the Kafka Connect at this `URL`")
	flags.StringVar(&f.offsets, "offsets", "", "take over from the offsets in this `FILE`, as Kafka Connect gives them")
}

func (a *app) importDebezium(ctx context.Context, path string, flags importFlags) error {
	if flags.connect != "" && flags.offsets != "" {
		return misuse(problem.New("--connect and --offsets both say where the connector is").WithFix("leave one out"))
	}
	connector, err := readConnector(path, flags)
	if err != nil {
		return misuse(err)
	}
	src, err := sourceOf(connector, flags.name)
	if err != nil {
		return misuse(err)
	}
	text, err := a.translate(ctx, connector, src, flags.brokers)
	if err != nil {
		return err
	}
	a.noteDifferences(connector)
	if flags.connect != "" || flags.offsets != "" {
		return a.takeOver(ctx, connector, src, text, flags)
	}
	if connector.CanHandOver() {
		a.note("Nothing was changed. To switch, stop the connector, and run this again with --connect URL.")
	}
	_, err = a.stdout.Write(text)
	return err
}

func readConnector(path string, flags importFlags) (*debezium.Connector, error) {
	overrides := map[string]string{}
	for _, setting := range flags.settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok { // it is not quoted, as it may be a password
			return nil, problem.New("a --set has no =").WithFix("write --set KEY=VALUE")
		}
		overrides[strings.TrimSpace(key)] = value
	}
	return debezium.Read(path, flags.worker, overrides)
}

func sourceOf(connector *debezium.Connector, name string) (config.Source, error) {
	url, err := connector.URL()
	if err != nil {
		return config.Source{}, err
	}
	password, known := connector.Password()
	if given, set := os.LookupEnv(config.PasswordVariable); set {
		password = given
	} else if !known {
		return config.Source{}, problem.New("the connector's database.password comes from a provider").WithFix("put it in $%s", config.PasswordVariable)
	}
	src, err := config.NewSource(url, password)
	src.Name = draft.SourceName(cmp.Or(name, connector.Name))
	return src, err
}

func (a *app) noteDifferences(connector *debezium.Connector) {
	if needless := connector.Needless(); needless != nil {
		a.note("not needed: %s", visible(strings.Join(needless, ", ")))
	}
	printProblems(a.stderr, "differs", connector.Differences...)
}

// translate needs the database: the bytes that a converter gives depend on the columns' types.
func (a *app) translate(ctx context.Context, connector *debezium.Connector, src config.Source, brokers []string) ([]byte, error) {
	kafka, err := connector.Kafka(brokers)
	if err != nil {
		return nil, misuse(err)
	}
	tables, err := a.capturedTables(ctx, connector, src)
	if err != nil {
		return nil, err
	}
	block, err := connector.Source(src.Name, draft.Expanded(src.SafeURL()), tables)
	if err != nil {
		return nil, misuse(err)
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
