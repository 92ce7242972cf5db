package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/cdc/cdc/internal/archive"
	"github.com/cdc/cdc/internal/console"
	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/internal/textfile"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/transform"
)

// base is a whole configuration of 8 lines, to which tests add keys of the table, the source or the file.
const base = `sink:
  kafka:
    brokers: [localhost:9092]
sources:
  - name: shop
    url: postgres://cdc@db/shop
    tables:
      - name: outbox
`

func baseWith(old, replacement string) string { return strings.Replace(base, old, replacement, 1) }

func withURL(url string) string { return baseWith("postgres://cdc@db/shop", url) }

var revealed = cmp.Transformer("Reveal", secret.Text.Reveal)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Load(write(t, t.TempDir(), "cdc.yaml", text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantSame(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, revealed); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestDefaults(t *testing.T) {
	wantSame(t, load(t, base), &Config{
		Cluster: "cdc", HTTP: console.Options{Listen: "127.0.0.1:8420"},
		Sink: Sink{Name: "kafka", Kafka: kafka.Options{
			Brokers: []string{"localhost:9092"}, Delivery: kafka.ExactlyOnce, Topics: kafka.TopicOptions{Create: true, Partitions: 6},
		}},
		Sources: []Source{{
			Name: "shop", Access: Access{URL: URL{Text: secret.New("postgres://cdc@db/shop")}}, Mode: Log, PollInterval: 100 * time.Millisecond,
			Tables: []Table{{Name: "outbox", AfterPublish: "keep"}},
		}},
		Reconcile: reconcile.Options{Since: 24 * time.Hour}, Archive: Archive{Options: archive.DefaultOptions()},
	})
}

func TestEveryKey(t *testing.T) {
	t.Setenv("CREATE", "False")
	t.Setenv("PARTITIONS", "12")
	t.Setenv("BROKERS", "a:1, [::1]:2")
	c := load(t, `
http: {listen: ":9000"}
sink:
  kafka:
    brokers: ["${BROKERS}", c:3]
    delivery: At-Least-Once
    topics:
      create: ${CREATE}
      partitions: ${PARTITIONS}
sources:
  - name: 1
    url: postgresql://cdc@db/shop
    password: 007
    start: NOW
    publication: Events
    slot: events
    tables:
      - &first
        name: app.outbox
        columns: {event_id: "{id}", event_type: b, payload: c, key: d, timestamp: e,
                  schema_version: f, source: g, tags: h, traceparent: i, published: j}
        time_zone: +08:00
        topic: "{source_name}.x"
        headers: {z: a, b.c: "'x'"}
        routes: [{when: a > 1, topic: t, tags: "x, y"}]
      - {messages: outbox, headers: [b, a], format: raw, tombstones: true}
  - name: legacy
    url: mysql://cdc@db:3306/shop
    mode: Poll
    poll_interval: 1.5s
    on_invalid: STOP
    tables:
      - name: second
        <<: [{topic: y}, *first]
        retain: 1d 12h
        layouts:
          binlog.000002:157: [id, 2]
`)
	opts := transform.Options{
		Columns: transform.Columns{EventID: "{id}", EventType: "b", Payload: "c", Key: "d", Timestamp: "e",
			SchemaVersion: "f", Source: "g", Tags: "h", Traceparent: "i", Published: "j"},
		TimeZone: "+08:00", Topic: "{source_name}.x",
		Headers: transform.Headers{{Name: "z", From: "a"}, {Name: "b.c", From: "'x'"}},
		Routes:  []transform.Route{{When: "a > 1", Topic: "t", Tags: []string{"x", "y"}}},
	}
	messages := transform.Options{Headers: transform.Headers{{Name: "b", From: "b"}, {Name: "a", From: "a"}}, Format: "raw", Tombstones: "true"}
	merged := opts
	merged.Topic, merged.OnInvalid = "y", "stop"
	wantSame(t, c, &Config{
		Cluster: "cdc", HTTP: console.Options{Listen: ":9000"},
		Sink: Sink{Name: "kafka", Kafka: kafka.Options{
			Brokers: []string{"a:1", "[::1]:2", "c:3"}, Delivery: kafka.AtLeastOnce, Topics: kafka.TopicOptions{Partitions: 12},
		}},
		Reconcile: reconcile.Options{Since: 24 * time.Hour}, Archive: Archive{Options: archive.DefaultOptions()},
		Sources: []Source{{
			Name: "1", Access: Access{URL: URL{Text: secret.New("postgresql://cdc@db/shop")}, Password: secret.New("007")}, Start: "now",
			Publication: "Events", Slot: "events", Mode: Log, PollInterval: 100 * time.Millisecond,
			Tables: []Table{{Name: "app.outbox", Options: opts, AfterPublish: "keep"}, {Messages: "outbox", Options: messages, AfterPublish: "keep"}},
		}, {
			Name: "legacy", Access: Access{URL: URL{Text: secret.New("mysql://cdc@db:3306/shop")}}, Mode: Poll, PollInterval: 1500 * time.Millisecond, OnInvalid: "stop",
			Tables: []Table{{Name: "second", Options: merged, AfterPublish: "mark", Retain: 36 * time.Hour, Layouts: map[string][]string{"binlog.000002:157": {"id", "2"}}}},
		}},
	})
	wantSame(t, []Driver{c.Sources[0].Driver(), c.Sources[1].Driver()}, []Driver{Postgres, MySQL})
}

func TestUnquotedColonsBetweenBraces(t *testing.T) {
	for _, tt := range []struct{ address, url string }{
		{"127.0.0.1:1", "postgres://cdc:pw@127.0.0.1:5432/shop"},
		{"localhost:9092", "postgres://cdc@db/shop?sslmode=require&connect_timeout=5"},
		{"kafka-1.example.com:9092", "mysql://cdc:p%40ss@db:3306/shop"},
	} {
		t.Run(tt.address, func(t *testing.T) {
			c := load(t, fmt.Sprintf(`http: {listen: %[1]s}
sink: {kafka: {brokers: [%[1]s, b:2]}}
sources: [{name: shop, url: %[2]s, tables: [{name: outbox, time_zone: +08:00}]}]
`, tt.address, tt.url))
			wantSame(t, c.HTTP.Listen, tt.address)
			wantSame(t, c.Sink.Kafka.Brokers, []string{tt.address, "b:2"})
			wantSame(t, c.Sources[0].URL.Reveal(), tt.url)
			wantSame(t, c.Sources[0].Tables[0].TimeZone, "+08:00")
		})
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = base + "    password: é😀\n"
	for name, variant := range map[string]string{
		"UTF-8 with a mark":          "\ufeff" + text,
		"UTF-16LE with CRLF":         inUTF16(binary.LittleEndian, strings.ReplaceAll(text, "\n", "\r\n")),
		"UTF-16BE":                   inUTF16(binary.BigEndian, text),
		"no last newline":            strings.TrimSpace(text),
		"document markers":           "%YAML 1.2\n---\n" + text + "...\n",
		"Latin-1 in comments":        "# caf\xe9\n" + text,
		"comments":                   strings.ReplaceAll(text, "\n", "\t# a\n\n  # b\n"),
		"value on a line of its own": strings.Replace(text, "name: shop", "name:\n      shop \t\n", 1),
		"keys left empty":            text + "    start:\nhttp:\n",
		"one broker as text":         strings.Replace(text, "[localhost:9092]", "localhost:9092,", 1),
		"JSON": `{"sink":{"kafka":{"brokers":["localhost:9092"]}},` +
			`"sources":[{"name":"shop","url":"postgres://cdc@db/shop","password":"é😀","tables":[{"name":"outbox"}]}]}`,
	} {
		t.Run(name, func(t *testing.T) { wantSame(t, load(t, variant), load(t, text)) })
	}
}

func TestPasswordIsKeptAsTyped(t *testing.T) {
	t.Setenv("TRICKY", "a\nslot: x # ${OTHER}")
	for typed, want := range map[string]string{
		"007": "007", "1.10": "1.10", "0x1F": "0x1F", "1_000": "1_000", "True": "True", "1e3": "1e3", ".inf": ".inf",
		"'null'": "null", "' it''s #1 '": " it's #1 ", "'a\tb'": "a\tb", "!!str 12": "12", "|-\n      a b": "a b",
		"pa$$word$": "pa$$word$", "a\tb": "a\tb", "<<": "<<", "a$${b}": "a${b}", "<${TRICKY}>": "<a\nslot: x # ${OTHER}>",
	} {
		wantSame(t, load(t, base+"    password: "+typed+"\n").Sources[0].Password.Reveal(), want)
	}
}

func TestPasswordFile(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"db.txt", filepath.Join(dir, "db.txt")} {
		path := write(t, dir, "cdc.yaml", base+"    password_file: "+name+"\n")
		for _, tt := range []struct{ content, want string }{
			{" a b ", " a b "}, {"a\n", "a"}, {"a\r\n", "a"}, {"${A}\n", "${A}"}, {inUTF16(binary.LittleEndian, "é\r\n"), "é"},
		} {
			write(t, dir, "db.txt", tt.content)
			c, err := Load(path)
			if err != nil {
				t.Fatal(err)
			}
			got, _ := c.Sources[0].Password.Or(c.Sources[0].PasswordFile)
			wantSame(t, got, tt.want)
		}
		write(t, dir, "db.txt", "\n")
		_, err := Load(path)
		problemtest.Want(t, err, path+":9: the file "+filepath.Join(dir, "db.txt")+" is empty")
	}
}

func TestUnreadableFiles(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		filepath.Join(dir, "none.yaml"): "brokers: [localhost:9092]",
		dir:                             "cannot read the configuration",
		write(t, dir, "large.yaml", base+strings.Repeat("#", textfile.MaxSize)): "larger than 4 MiB",
		write(t, dir, "wide.yaml", inUTF16(binary.BigEndian, base)[2:]):         "UTF-16 with a byte order mark",
	} {
		_, err := Load(path)
		problemtest.Want(t, err, want)
	}
}

func TestSuggestedConfigurationLoads(t *testing.T) {
	t.Setenv("DB_PASSWORD", "x")
	_, text, _ := strings.Cut(smallest, "\n")
	wantSame(t, load(t, text).Sources[0].Name, "order-service")
}

func TestTheClusterNeedsNoOtherSecret(t *testing.T) {
	c, err := LoadCluster(write(t, t.TempDir(), "cdc.yaml", base+"    password: ${UNSET}\ncluster: east\nhttp: {token_file: missing}\n"))
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, []string{c.Cluster, c.Sink.Kafka.Brokers[0], c.Sources[0].Name}, []string{"east", "localhost:9092", "shop"})
}
