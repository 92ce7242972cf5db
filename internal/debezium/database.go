package debezium

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/cdc/cdc/internal/draft"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

var (
	provided    = regexp.MustCompile(`\$\{[^}]*\}`)
	environment = regexp.MustCompile(`\$\{(?:env:)?(\w+)\}`)
	leadingName = regexp.MustCompile(`^[\w$-]+`)
)

// resolve returns a setting with its environment variables filled in. It fails on any other provider.
func (c *Connector) resolve(key string) (value string, ok bool) {
	c.read[key] = true
	value = environment.ReplaceAllStringFunc(c.settings[key], func(reference string) string {
		return cmp.Or(os.Getenv(environment.FindStringSubmatch(reference)[1]), reference)
	})
	return value, !provided.MatchString(value)
}

// Password returns the database's password, unless the file only says where that is kept.
func (c *Connector) Password() (string, bool) { return c.resolve("database.password") }

// URL returns the database's, without its password.
func (c *Connector) URL() (string, error) {
	u, port, tlsOptions := url.URL{Scheme: "mysql"}, "3306", map[string]string{"database.ssl.mode": "ssl-mode"}
	database := leadingName.FindString(cmp.Or(c.get("database.include.list"), c.get("table.include.list")))
	if c.Postgres {
		u.Scheme, port, database = "postgres", "5432", ""
		tlsOptions = map[string]string{
			"database.sslmode": "sslmode", "database.sslrootcert": "sslrootcert", "database.sslcert": "sslcert", "database.sslkey": "sslkey",
		}
	}
	values := map[string]string{"database.port": port, "database.dbname": database}
	for _, key := range []string{"database.hostname", "database.port", "database.user", "database.dbname"} {
		value, ok := c.resolve(key)
		if values[key] = cmp.Or(strings.TrimSpace(value), values[key]); !ok || values[key] == "" {
			return "", problem.New("the connector's %s is missing, or comes from a provider", key).WithFix("add --set %s=VALUE", key)
		}
	}
	query := url.Values{}
	for key, option := range tlsOptions {
		if value := c.get(key); value != "" {
			query.Set(option, value)
		}
	}
	u.User, u.Host = url.User(values["database.user"]), net.JoinHostPort(values["database.hostname"], values["database.port"])
	u.Path, u.RawQuery = "/"+values["database.dbname"], query.Encode()
	return u.String(), nil
}

// Captured returns the names of the tables that the connector reads.
func (c *Connector) Captured(all []source.Listed) (names []string, err error) {
	schemas := "database"
	if c.Postgres {
		schemas = "schema"
	}
	lists := map[string]*regexp.Regexp{}
	for _, key := range []string{"table.include.list", "table.exclude.list", schemas + ".include.list", schemas + ".exclude.list"} {
		if patterns := c.list(key); patterns != nil {
			if lists[key], err = regexp.Compile("(?i)^(?:" + strings.Join(patterns, "|") + ")$"); err != nil {
				return nil, problem.New("cannot read %s: %v", key, err).WithFix("name the tables with --set %s=SCHEMA.TABLE", key)
			}
		}
	}
	passes := func(kind, name string) bool {
		include, exclude := lists[kind+".include.list"], lists[kind+".exclude.list"]
		return (include == nil || include.MatchString(name)) && (exclude == nil || !exclude.MatchString(name))
	}
	for _, t := range all {
		if passes(schemas, t.Schema) && passes("table", t.String()) {
			names = append(names, t.String())
		}
	}
	if names == nil {
		return nil, problem.New("table.include.list matches no table that this account can see").WithFix("check that the file leads to the connector's database")
	}
	return names, nil
}

// Kafka returns the block sink.kafka.
func (c *Connector) Kafka(brokers []string) (*draft.Block, error) {
	own, shared := c.list("producer.override.bootstrap.servers"), c.list("bootstrap.servers")
	for _, known := range [][]string{own, shared} {
		if len(brokers) == 0 {
			brokers = known
		}
	}
	if len(brokers) == 0 {
		return nil, problem.New("the connector does not say where Kafka is").WithFix("add --worker with the worker's properties file, or --brokers HOST:PORT")
	}
	if protocol := c.get("security.protocol"); protocol != "" && !strings.EqualFold(protocol, "PLAINTEXT") {
		c.differ("security.protocol", "certificates and credentials are not carried over; add them under sink.kafka")
	}
	block := new(draft.Block).Set("brokers", brokers)
	if partitions, _ := strconv.Atoi(c.get("topic.creation.default.partitions")); partitions > 0 {
		block.Set("topics", new(draft.Block).Set("partitions", partitions))
	}
	return block, nil
}

// CanHandOver reports whether cdc can read on from the connector's own slot or offset.
func (c *Connector) CanHandOver() bool { return !c.Postgres || c.is("plugin.name", "pgoutput") }

// Source returns the source's block, for the tables that the connector reads.
func (c *Connector) Source(name string, address draft.Expanded, tables []*source.Table) (*draft.Block, error) {
	var blocks []*draft.Block
	for _, t := range tables {
		block, err := c.table(t)
		if err != nil {
			return nil, err
		}
		if block != nil {
			blocks = append(blocks, block)
		}
	}
	if blocks == nil {
		return nil, problem.New("no table of the connector has the columns that the router needs").WithFix("check that the file leads to the connector's database")
	}
	block := new(draft.Block).Set("name", name).Set("url", address)
	slot, publication := cmp.Or(c.get("slot.name"), "debezium"), cmp.Or(c.get("publication.name"), "dbz_publication")
	if !c.CanHandOver() {
		c.differ("plugin.name", "only a pgoutput slot can be taken over. Give the source `start: now` and start cdc beside the connector; "+
			"stop the connector once it has published a later event, and drop its slot. Events in between come twice")
	} else if c.Postgres {
		block.Note("These were Debezium's, and are now cdc's.").Set("slot", slot).Set("publication", publication)
	}
	if !c.is("extended.headers.enabled", "false") {
		c.differ("extended.headers.enabled", "cdc does not send the __debezium.context headers that recent releases of Debezium add")
	}
	return block.Set("tables", blocks), nil
}
