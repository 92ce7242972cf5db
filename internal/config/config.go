// Package config reads the configuration file, and says at which line it is wrong.
//
// The file's text becomes YAML nodes (syntax.go, resolve.go), the nodes fill a
// Config (decode.go), and the Config is checked (check.go). No message quotes what
// may be a password, so errors from the YAML and URL parsers are never passed on.
package config

import (
	"errors"
	"io/fs"
	"reflect"

	"github.com/cdc/cdc/internal/archive"
	"github.com/cdc/cdc/internal/console"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/internal/textfile"
	"github.com/cdc/cdc/sink/kafka"
)

// Config is the whole file.
type Config struct {
	Cluster  string          `yaml:"cluster"`
	Instance string          `yaml:"instance"` // may be empty
	HTTP     console.Options `yaml:"http"`
	Tracing  Tracing         `yaml:"tracing"`
	Sink     Sink            `yaml:"sink"`
	State    Access          `yaml:"state"` // may be empty
	Schemas  Schemas         `yaml:"schemas"`
	Archive  Archive         `yaml:"archive"`
	Sources  []Source        `yaml:"sources"`

	Receivers []Receiver        `yaml:"receivers"`
	Reconcile reconcile.Options `yaml:"reconcile"`
}

// Tracing says where spans go, if anywhere.
type Tracing struct {
	Endpoint string `yaml:"endpoint"`
}

// Load reads the file at path, and the environment variables and password
// files that it names. Its error joins one *problem.Problem for each fault.
func Load(path string) (*Config, error) { return read(path, false) }

// LoadCluster reads only what it takes to ask about a cluster: its name, its sink, and
// the names of any sources. So it works on a machine that lacks the databases' secrets,
// unless those databases are where the answer is.
func LoadCluster(path string) (*Config, error) {
	c, err := read(path, true)
	if err == nil && c.Sink.Broker != nil {
		return Load(path)
	}
	return c, err
}

func read(path string, onlyCluster bool) (*Config, error) {
	text, err := textfile.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, problem.New("%s: there is no such file", path).WithFix("run `cdc init URL` for your database, name another file with -c, or write it; %s", smallest)
	case err != nil:
		return nil, problem.New("%s: cannot read the configuration: %v", path, err).WithFix("name a readable YAML file with -c")
	}
	return parse(path, text, onlyCluster)
}

const smallest = `this is a whole configuration:
sink:
  kafka:
    brokers: [localhost:9092]
sources:
  - name: order-service
    url: postgres://cdc:${DB_PASSWORD}@localhost:5432/shop
    tables:
      - name: domain_event`

func parse(path, text string, onlyCluster bool) (*Config, error) {
	r := newReport(path)
	root := parseYAML(text, r)
	if root == nil {
		return nil, r.err()
	}
	c := &Config{Cluster: "cdc", HTTP: console.Options{Listen: "127.0.0.1:8420"}, Sink: Sink{Kafka: kafka.DefaultOptions()}}
	c.Archive.Options = archive.DefaultOptions()
	if onlyCluster {
		decode(r.root(), only(root, "cluster", "sink", "sources"), reflect.ValueOf(c).Elem())
		c.Sink.check(r.root().key("sink"))
	} else {
		decode(r.root(), root, reflect.ValueOf(c).Elem())
		c.check(r.root())
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return c, nil
}
