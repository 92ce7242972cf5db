package debezium

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/draft"
	"github.com/cdc/cdc/source"
)

const settings = `"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "database.hostname": "db", "database.port": 5433,
"database.user": "a@b", "database.password": "hunter2", "database.dbname": "shop", "plugin.name": "pgoutput", "extended.headers.enabled": false,
"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter", "tasks.max": 1`

var stringConverters = map[string]string{"key.converter": "StringConverter", "value.converter": "StringConverter"}

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func want(t *testing.T, got any, phrases ...string) {
	t.Helper()
	text := fmt.Sprint(got)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) || strings.Contains(text, "hunter2") {
			t.Errorf("want %q and no password in:\n%s", phrase, text)
		}
	}
}

func TestFilesAsPeopleKeepThem(t *testing.T) {
	asProperties := strings.NewReplacer(`": `, " = ", ", ", "\r\n", ",\n", "\r\n", `"`, "").Replace(settings)
	asYAML := strings.NewReplacer(", ", "\n    ", ",\n", "\n    ").Replace(settings)
	for name, text := range map[string]string{
		"a.json":       `{"name": "outbox", "config": {` + settings + `}, "tasks": []}`,
		"outbox.JSON":  "\ufeff{\r\n" + settings + "}",
		"c.txt":        `{"name": "outbox", ` + settings + "}",
		"d.properties": "\ufeff# the outbox\r\nname:outbox\r\n" + asProperties,
		"e.yaml":       "kind: KafkaConnector\nmetadata: {name: outbox}\nspec:\n  class: PostgresConnector\n  config:\n    " + asYAML,
	} {
		c, err := Read(save(t, name, text), "", nil)
		if err != nil {
			t.Fatal(name, err)
		}
		url, err := c.URL()
		want(t, fmt.Sprintln(c.Name, url, err), "outbox postgres://a%40b@db:5433/shop <nil>")
	}
	for text, phrase := range map[string]string{
		"{" + settings + ",\n}":                   "line 4 is not JSON",
		`{"connector.class": "FileStreamSource"}`: "give the file of Debezium's connector",
		`{"connector.class": "MySqlConnector"}`:   "does not use the outbox event router",
	} {
		_, err := Read(save(t, "c.json", text), "", nil)
		want(t, err, phrase)
	}
}

func translate(t *testing.T, more, worker string, overrides map[string]string) (config string, c *Connector, err error) {
	t.Helper()
	if c, err = Read(save(t, "c.json", "{"+settings+more+"}"), save(t, "worker.properties", worker), overrides); err != nil {
		t.Fatal(err)
	}
	table := &source.Table{Schema: "public", Name: "outbox"}
	for _, name := range []string{"id", "aggregatetype", "aggregateid", "payload", "source"} {
		table.Columns = append(table.Columns, source.Column{Name: name, Kind: source.Text, Type: "text", NotNull: true})
	}
	block, err := c.Source("outbox", "postgres://db", []*source.Table{table, {Schema: "public", Name: "signals"}})
	if err != nil {
		return "", c, err
	}
	_, _ = c.URL()
	c.Password()
	c.Needless()
	text, err := draft.File("", block, block)
	return string(text), c, err
}

func TestEachSettingThatIsNotHonouredIsNamed(t *testing.T) {
	config, c, err := translate(t, `, "transforms": "outbox,mask", "transforms.mask.type": "MaskField", "transforms.mask.fields": "hunter2",
		"transforms.outbox.route.topic.regex": "(.)(.*)", "transforms.outbox.table.expand.json.payload": "true", "producer.override.sasl.jaas.config": "hunter2",
		"transforms.outbox.table.fields.additional.placement": "source:header:from, id:envelope", "plugin.name": "decoderbufs",
		"value.converter": "io.confluent.connect.avro.AvroConverter"`, "key.converter=StringConverter", nil)
	if err != nil {
		t.Fatal(err)
	}
	want(t, config, "from: row.source", "source: none")
	var all []error
	for _, d := range c.Differences {
		all = append(all, d)
	}
	want(t, errors.Join(all...), "transforms.mask:", "route.topic.regex:", "expand.json.payload:", "producer.override.sasl.jaas.config:",
		"cannot place id", "plugin.name:", "value.converter: cdc cannot encode as AvroConverter", "public.signals lacks a column")
	if len(all) != 8 {
		t.Errorf("%d differences: %v", len(all), all)
	}
}

func TestConvertersAreNeverGuessed(t *testing.T) {
	_, _, err := translate(t, "", "", nil)
	want(t, err, "leaves key.converter to its worker")
	// The worker's schemas.enable does not reach a converter that the connector names.
	worker := "key.converter=JsonConverter\nkey.converter.schemas.enable=false\nvalue.converter.schemas.enable=false"
	config, _, _ := translate(t, `, "value.converter": "JsonConverter"`, worker, nil)
	want(t, config, `key: '{aggregateid|json}'`, `{{"schema":{{"type":"string","optional":false}},"payload":{payload|json}}}`)
}

func TestOffsets(t *testing.T) {
	_, c, _ := translate(t, `, "topic.prefix": "now"`, "", stringConverters)
	for text, phrase := range map[string]string{
		`{"offsets": [{"offset": {"lsn": 9, "lsn_commit": 18446744073709551615}}]}`:                                                                   "{18446744073709551615   0} <nil>",
		`{"offsets": [{"partition": {"server": "old"}, "offset": {"lsn_commit": 1}}, {"partition": {"server": "now"}, "offset": {"lsn_commit": 2}}]}`: "{2   0} <nil>",
		`{"offsets": [{"offset": {"snapshot": "INITIAL", "snapshot_completed": false}}]}`:                                                             "middle of its snapshot",
		`{"offsets": [{"partition": {"server": "other"}, "offset": {"lsn_commit": 1}}]}`:                                                              "there is no offset",
		`{"offsets": []}`:     "there is no offset",
		`{"error_code": 404}`: "there is no offset",
	} {
		want(t, fmt.Sprintln(c.ReadOffset(save(t, "offsets.json", text))), phrase)
	}
}
