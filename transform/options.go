package transform

import (
	"cmp"
	"strings"
)

// Options is what the configuration says about the events of one table.
// Each choice is taken in any case, and is the first of its list when empty.
type Options struct {
	Columns         Columns `yaml:"columns"`
	PayloadEncoding string  `yaml:"payload_encoding"`
	// TimeZone is the zone of times that have none: a name, or an offset such as +08:00.
	TimeZone string `yaml:"time_zone"`
	// TimeFormat is a unit since the epoch, or a layout of package time.
	TimeFormat string `yaml:"time_format"`

	When string `yaml:"when"` // which rows to publish
	// Topic is a template, by default "{source_name}.events".
	Topic  string  `yaml:"topic"`
	Routes []Route `yaml:"routes"`

	Format              string  `yaml:"format"`
	Tombstones          string  `yaml:"tombstones"`
	Headers             Headers `yaml:"headers"`
	OmitStandardHeaders bool    `yaml:"omit_standard_headers"`

	OnInvalid string `yaml:"on_invalid"`
}

// Columns says where the parts of an event are. Each is a column, a column and
// a dotted path into its JSON, a template such as "{id}", a 'constant', several
// of those joined by ??, the word none, or empty to look for the usual names.
type Columns struct {
	EventID       string `yaml:"event_id"`
	EventType     string `yaml:"event_type"`
	Payload       string `yaml:"payload"`
	Key           string `yaml:"key"`
	Timestamp     string `yaml:"timestamp"`
	SchemaVersion string `yaml:"schema_version"`
	Source        string `yaml:"source"`
	Tags          string `yaml:"tags"`
	Traceparent   string `yaml:"traceparent"`
	Headers       string `yaml:"headers"` // a JSON object
	Published     string `yaml:"published"`
}

// A Route gives the events that match a further topic, further tags, or both.
type Route struct {
	When  string   `yaml:"when"`
	Topic string   `yaml:"topic"`
	Tags  []string `yaml:"tags"`
}

// Headers are the named headers of every record, in order.
type Headers []Header

// A Header takes its value as a part of Columns does, or from such a part.
type Header struct{ Name, From string }

// The choices.
const (
	encodingJSON       = "json"
	encodingText       = "text"
	encodingBytes      = "bytes"
	encodingBase64     = "base64"
	encodingBase64JSON = "base64-json"

	formatEnvelope   = "envelope"
	formatStructured = "cloudevents"
	formatBinary     = "cloudevents-binary"
	formatRaw        = "raw"

	noTombstones     = "false"
	tombstoneIfBlank = "true"
	tombstoneIfNull  = "null-only"

	// DeadLetterInvalid and StopOnInvalid are what OnInvalid can be.
	DeadLetterInvalid = "dead-letter"
	StopOnInvalid     = "stop"
)

// normalized returns o with its defaults, and its choices in lower case.
func (o Options) normalized() Options {
	for _, c := range o.choices() {
		*c.value = cmp.Or(strings.ToLower(strings.TrimSpace(*c.value)), c.among[0])
	}
	o.Topic = cmp.Or(o.Topic, "{source_name}.events")
	return o
}

type choice struct {
	key   string
	value *string
	among []string
}

func (o *Options) choices() []choice {
	return []choice{
		{"payload_encoding", &o.PayloadEncoding, []string{encodingJSON, encodingText, encodingBytes, encodingBase64, encodingBase64JSON}},
		{"format", &o.Format, []string{formatEnvelope, formatStructured, formatBinary, formatRaw}},
		{"tombstones", &o.Tombstones, []string{noTombstones, tombstoneIfBlank, tombstoneIfNull}},
		{"on_invalid", &o.OnInvalid, []string{DeadLetterInvalid, StopOnInvalid}},
	}
}

// payloadIsJSON reports whether the payload is JSON once it has been decoded.
func (o *Options) payloadIsJSON() bool {
	return o.PayloadEncoding == encodingJSON || o.PayloadEncoding == encodingBase64JSON
}

// A part is one of the things that a row says about its event.
type part int

const (
	eventID part = iota
	eventType
	payload
	key
	timestamp
	schemaVersion
	origin // "source" to users
	tags
	traceparent
	headerObject
	published
	partCount
)

var partSpecs = [partCount]struct {
	name    string
	columns []string // the usual names; the first found wins

	required bool
	named    bool // whether a topic, a header or a condition can name it
}{
	eventID:       {name: "event_id", columns: []string{"event_id", "id"}, required: true, named: true},
	eventType:     {name: "event_type", columns: []string{"event_type", "type"}, required: true, named: true},
	payload:       {name: "payload", columns: []string{"payload", "data", "body"}, required: true},
	key:           {name: "key", columns: []string{"aggregate_id", "partition_key"}, named: true},
	timestamp:     {name: "timestamp", columns: []string{"occurred_at", "created_at", "timestamp"}, named: true},
	schemaVersion: {name: "schema_version", columns: []string{"schema_version"}, named: true},
	origin:        {name: "source", columns: []string{"source"}, named: true},
	tags:          {name: "tags", columns: []string{"tags"}, named: true},
	traceparent:   {name: "traceparent", columns: []string{"traceparent"}, named: true},
	headerObject:  {name: "headers"},
	published:     {name: "published", columns: []string{"published_at"}},
}

func (p part) String() string { return partSpecs[p].name }

func (c Columns) of(p part) string {
	return strings.TrimSpace([partCount]string{
		eventID: c.EventID, eventType: c.EventType, payload: c.Payload, key: c.Key, timestamp: c.Timestamp,
		schemaVersion: c.SchemaVersion, origin: c.Source, tags: c.Tags, traceparent: c.Traceparent,
		headerObject: c.Headers, published: c.Published,
	}[p])
}

func namedPart(name string) (part, bool) {
	for p, spec := range partSpecs {
		if spec.named && spec.name == name {
			return part(p), true
		}
	}
	return 0, false
}

// UsualColumns returns the names under which a key of Columns is looked for.
func UsualColumns(key string) []string {
	for _, spec := range partSpecs {
		if spec.name == key {
			return spec.columns
		}
	}
	return nil
}
