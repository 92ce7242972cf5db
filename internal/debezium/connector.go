// Package debezium translates the configuration of a Debezium connector with the
// outbox event router into cdc's, and reads how far that connector has come.
package debezium

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"go.yaml.in/yaml/v4"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
)

// A Connector is the settings of a connector, and those of its worker that matter.
type Connector struct {
	Name     string
	Postgres bool // or else MySQL
	// Differences are the settings that cdc cannot honour, each with what happens in its place.
	Differences []*problem.Problem

	settings map[string]string
	read     map[string]bool
	router   string // the prefix of its keys
}

var fromWorker = regexp.MustCompile(`^(bootstrap\.servers|security\.protocol|(key|value|header)\.converter(\..*)?)$`)

// Read takes a connector as Kafka Connect's REST API, a properties file or
// Strimzi has it, and its worker's properties if that path is not empty. The overrides go over both.
func Read(path, workerPath string, overrides map[string]string) (*Connector, error) {
	settings, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	c := &Connector{settings: settings, read: map[string]bool{}}
	maps.Copy(c.settings, overrides)
	if workerPath != "" {
		worker, err := readSettings(workerPath)
		if err != nil {
			return nil, err
		}
		c.inherit(worker)
	}
	c.Name = cmp.Or(c.get("name"), strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))

	switch class := c.get("connector.class"); class[strings.LastIndexByte(class, '.')+1:] {
	case "PostgresConnector":
		c.Postgres = true
	case "MySqlConnector":
	default:
		return nil, problem.New("%s has the connector.class %q", path, class).WithFix("give the file of Debezium's connector for PostgreSQL or MySQL")
	}
	if c.findRouter(); c.router == "" {
		return nil, problem.New("%s does not use the outbox event router", path).
			WithFix("cdc publishes the inserts of an event table, and is no general replication tool; `cdc init` configures it from the database")
	}
	return c, nil
}

// inherit takes a converter whole or not at all, as Kafka Connect does.
func (c *Connector) inherit(worker map[string]string) {
	own := maps.Clone(c.settings)
	for key, value := range worker {
		side, _, isConverter := strings.Cut(key, ".converter")
		if _, set := own[key]; fromWorker.MatchString(key) && !set && (!isConverter || own[side+".converter"] == "") {
			c.settings[key] = value
		}
	}
}

func readSettings(path string) (map[string]string, error) {
	text, err := textfile.Read(path)
	var document map[string]any
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, problem.New("%s: there is no such file", path).WithFix("correct the name, or save there what GET /connectors/NAME answers")
	case err != nil:
	case extension == ".yaml" || extension == ".yml":
		if yaml.Unmarshal([]byte(text), &document) != nil { // its error may quote a password
			err = fmt.Errorf("it is not YAML")
		}
	case extension == ".json" || strings.HasPrefix(strings.TrimSpace(text), "{"):
		err = textfile.DecodeJSON(text, &document)
	default:
		loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
		if err != nil {
			return nil, problem.New("%s is neither JSON nor Java properties", path).WithFix("save what GET /connectors/NAME answers")
		}
		return loaded.Map(), nil
	}
	if err != nil {
		return nil, problem.New("%s: %v", path, err).WithFix("correct the file, or save what GET /connectors/NAME answers")
	}
	return flatten(document), nil
}

// flatten finds the settings within a request, an answer or a Kubernetes resource.
func flatten(document map[string]any) map[string]string {
	object := func(in map[string]any, key string) map[string]any {
		inner, _ := in[key].(map[string]any)
		return inner
	}
	settings := map[string]string{}
	add := func(key string, value any) {
		switch value.(type) {
		case string, bool, int, float64, json.Number:
			settings[key] = fmt.Sprint(value)
		}
	}
	add("name", document["name"])
	add("name", object(document, "metadata")["name"])
	if spec := object(document, "spec"); spec != nil {
		document = spec
		add("connector.class", spec["class"])
	}
	if config := object(document, "config"); config != nil {
		document = config
	}
	for key, value := range document {
		add(key, value)
	}
	return settings
}

// get returns a setting, and notes that it has been dealt with.
func (c *Connector) get(key string) string {
	c.read[key] = true
	return strings.TrimSpace(c.settings[key])
}

func (c *Connector) is(key, value string) bool { return strings.EqualFold(c.get(key), value) }

func (c *Connector) list(key string) (items []string) {
	for item := range strings.SplitSeq(c.get(key), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// differ notes what cannot be honoured. It never shows a setting's value, which may be a secret.
func (c *Connector) differ(key, format string, args ...any) {
	p := problem.New("%s: %s", key, fmt.Sprintf(format, args...))
	if !slices.ContainsFunc(c.Differences, func(known *problem.Problem) bool { return known.Cause == p.Cause }) {
		c.Differences = append(c.Differences, p)
	}
}

func (c *Connector) findRouter() {
	for _, name := range c.list("transforms") {
		prefix := "transforms." + name + "."
		if c.router == "" && strings.HasSuffix(c.get(prefix+"type"), "outbox.EventRouter") {
			c.router = prefix
			continue
		}
		c.differ("transforms."+name, "cdc does not apply this transform; its routes, when and headers may do the same")
		for key := range c.settings {
			c.read[key] = c.read[key] || strings.HasPrefix(key, prefix)
		}
	}
}

// needless matches the settings that only tune Debezium or keep it running.
var needless = regexp.MustCompile(`^(tasks\.max|topic\.prefix|database\.server\.(name|id)|database\.allowPublicKeyRetrieval|tombstones\.on\.delete|` +
	`include\.schema\.changes|publication\.autocreate\.mode|slot\.(drop|max|retry|failover).*|skipped\.operations|poll\.interval\.ms|status\.update\..*|` +
	`(max|heartbeat|schema\.history|database\.history|snapshot|incremental|connect|errors|retriable|predicates|exactly\.once|transaction|offset)\..*|` +
	`topic\.creation\.(enable|default\.replication\.factor)|producer\.override\.(batch\.size|linger\.ms|compression\.type|acks|buffer\.memory))$`)

// Needless returns the settings that cdc has no use for, and notes all others that nothing has dealt with.
func (c *Connector) Needless() (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		switch {
		case c.read[key]:
		case needless.MatchString(key):
			keys = append(keys, key)
		default:
			c.differ(key, "cdc has no counterpart to this setting")
		}
	}
	return keys
}
