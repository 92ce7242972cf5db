package draft

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// What the members of an envelope are called, in lower case and without punctuation.
var (
	contentName = regexp.MustCompile(`^(payload|data|body|value)$`)
	headersName = regexp.MustCompile(`^(headers|metadata)$`)
	memberNames = map[string]*regexp.Regexp{
		"event_id":       regexp.MustCompile(`^(id|uuid)$|(event|msg|message)id$`),
		"event_type":     regexp.MustCompile(`^(type|name)$|(event|msg|message|value)type$`),
		"key":            regexp.MustCompile(`^(key|subject)$|aggregate(root)?id$|partition(id|key)$|kafkakey$`),
		"timestamp":      regexp.MustCompile(`^(time|timestamp|occurredat|createdat)$|timeofrecording$`),
		"schema_version": regexp.MustCompile(`^schemaversion$`),
		"source":         regexp.MustCompile(`^source$`),
	}
	notAnEntity = regexp.MustCompile(`^(event|message|trace|span|request|correlation|causation)id$`)
)

// A proposer fills in one table's settings.
type proposer struct {
	*sample
	columns   *Block
	container *field // the column with the payload
	payload   *field // that, or its member if it is an envelope
	headers   *field
}

// propose reports whether the table has a published mark.
func (s *sample) propose(table *Block, serverZone string) (marked bool) {
	p := &proposer{sample: s, columns: new(Block), container: s.column(payloadColumns...)}
	p.findEnvelope()
	p.set("event_id", cmp.Or(p.wrapped("event_id"), s.column("event_id", "id", "uuid", "message_id"), p.soleKey()))
	eventType := cmp.Or(p.wrapped("event_type"), s.column("event_type", "type", "event_name", "message_type"), p.inEnvelope("event_type"),
		s.column("name", "topic", "destination"))
	if p.set("event_type", eventType); eventType == nil {
		p.columns.Note("No column tells the event's type, so this is the same for every row.").Set("event_type", transform.Constant(s.table.Name))
	}
	p.set("payload", p.payload)
	hasKey := p.proposeKey(eventType)
	p.set("timestamp", cmp.Or(s.clock(), p.inEnvelope("timestamp")))
	p.set("schema_version", cmp.Or(s.column("schema_version"), p.wrapped("schema_version")))
	p.set("source", cmp.Or(s.column("source"), p.wrapped("source")))
	p.set("traceparent", s.column("traceparent", "tracingspancontext"))
	p.set("headers", p.headers)
	mark := s.column("published_at", "published", "processed_at", "processed", "sent_at", "consumed", "acked", "completion_date")
	p.set("published", mark)

	if !hasKey {
		table.Note("All its events go to one partition, which keeps their order. To spread them, add `key: COLUMN_OR_PATH` under columns.")
	}
	if f := s.column("topic", "destination", "aggregate_type"); f != nil {
		table.Note(`For a topic from each row, write "{%s}".`, f.setting)
	}
	table.Set("topic", "{source_name}.events")
	if !p.columns.IsEmpty() {
		table.Set("columns", p.columns)
	}
	if encoding := p.payload.encoding(); encoding != "json" {
		table.Note("The sampled payloads are not plain JSON.").Set("payload_encoding", encoding)
	}
	s.proposeZone(table, serverZone)
	return mark != nil
}

// set leaves out what cdc finds by itself.
func (p *proposer) set(key string, f *field) {
	if f != nil && f != p.column(transform.UsualColumns(key)...) {
		p.columns.Set(key, f.setting)
	}
}

// findEnvelope takes the payload for an envelope if it has content, and beside that an id or a type.
func (p *proposer) findEnvelope() {
	isObject := func(v gjson.Result) bool { return v.IsObject() || gjson.Parse(v.Str).IsObject() }
	content := p.member(func(f *field) bool {
		return f.parent == p.container && contentName.MatchString(f.name) && (f.all(isObject) || f.all(isBase64))
	})
	if p.payload = content; content == nil || p.wrapped("event_id") == nil && p.wrapped("event_type") == nil {
		p.payload = p.container
	} else {
		p.columns.Note("The column %s holds an envelope already, so the parts come from its members.", p.container.setting)
		p.headers = p.member(func(f *field) bool {
			return f.parent == p.container && headersName.MatchString(f.name) && f.all(isObject)
		})
	}
	if column := p.column("headers", "metadata"); p.headers == nil && column != nil && len(column.values) > 0 && column.all(isObject) {
		p.headers = column
	}
}

// wrapped returns the member for a part, if the payload is an envelope.
func (p *proposer) wrapped(part string) *field {
	return p.member(func(f *field) bool {
		beside := f.parent == p.container || f.parent.parent == p.container && headersName.MatchString(f.parent.name)
		return p.payload != p.container && beside && f.suits(part)
	})
}

// inEnvelope also looks among the headers.
func (p *proposer) inEnvelope(part string) *field {
	return cmp.Or(p.wrapped(part), p.member(func(f *field) bool { return f.parent == p.headers && f.suits(part) }))
}

func (f *field) suits(part string) bool {
	return memberNames[part].MatchString(f.name) && f.isScalar() && (part != "event_id" || f.distinct() == len(f.values))
}

func (p *proposer) soleKey() *field {
	if len(p.table.PrimaryKey) != 1 {
		return nil
	}
	return p.fields[p.table.PrimaryKey[0]]
}

// proposeKey prefers a member that is named after the events, as order_id is for order.created.
func (p *proposer) proposeKey(eventType *field) (found bool) {
	if key := cmp.Or(p.column("aggregate_id", "partition_key", "key", "message_key", "stream_id", "entity_id"), p.inEnvelope("key")); key != nil {
		p.set("key", key)
		return true
	}
	isNamesake := func(f *field) bool {
		stem := strings.TrimSuffix(f.name, "id")
		return eventType != nil && stem != "" && eventType.all(func(v gjson.Result) bool { return strings.Contains(fold(v.String()), stem) })
	}
	var key *field
	p.member(func(f *field) bool {
		last := f.setting[strings.LastIndexByte(f.setting, '.')+1:]
		isID := f.name == "id" || strings.HasSuffix(last, "Id") || strings.HasSuffix(last, "ID") || strings.HasSuffix(last, "_id")
		if f.parent == p.payload && isID && !notAnEntity.MatchString(f.name) && f.isScalar() && (key == nil || isNamesake(f) || f.distinct() > key.distinct()) {
			key = f
		}
		return key == f && isNamesake(f)
	})
	if key != nil {
		p.columns.Note("Events with one key keep their order. All %d sampled rows have this member; check that it names what an event is about.", p.rows)
	}
	p.set("key", key)
	return key != nil
}

func isBase64(v gjson.Result) bool {
	_, err := base64.StdEncoding.DecodeString(v.Str)
	return v.Type == gjson.String && err == nil
}

// encoding lets a few bad rows pass, which will be dead letters.
func (f *field) encoding() string {
	mostly := func(hold func(gjson.Result) bool) bool {
		return len(slices.DeleteFunc(slices.Clone(f.values), hold))*2 <= len(f.values)
	}
	switch {
	case f.parent != nil && !f.all(isBase64), f.parent == nil && mostly(func(v gjson.Result) bool { return gjson.Valid(v.Str) }):
		return "json"
	case f.kind == source.Binary || !f.all(func(v gjson.Result) bool { return utf8.ValidString(v.Str) }):
		return "bytes"
	case !f.all(isBase64):
		return "text"
	case mostly(func(v gjson.Result) bool {
		decoded, _ := base64.StdEncoding.DecodeString(v.Str)
		return gjson.ValidBytes(decoded)
	}):
		return "base64-json"
	}
	return "base64"
}

// clock returns the column with the event's time, or nil.
func (s *sample) clock() *field {
	return s.column("occurred_at", "created_at", "timestamp", "created", "create_time", "creation_time", "created_on", "occurred_on", "added", "publication_date")
}

// proposeZone picks the zone in which the newest row is the most recent without lying in the future.
func (s *sample) proposeZone(table *Block, serverZone string) {
	clock := s.clock()
	if clock == nil || clock.kind != source.WallTime {
		return
	}
	table.Note("%s has no zone. This must be the one in which the application writes it.", clock.setting)
	newest, err := time.Parse(time.DateTime, s.newest[clock])
	ahead := time.Until(newest)
	offset := ahead.Round(15 * time.Minute)
	server, unknown := transform.LoadZone(serverZone)
	if unknown != nil { // one of MySQL's abbreviations
		server = time.UTC
	}
	_, serverOffset := time.Now().In(server).Zone()
	switch age := time.Duration(serverOffset)*time.Second - ahead; {
	case err == nil && ahead.Abs() < 5*time.Minute:
		table.Note("The newest row has the present time in UTC.").Set("time_zone", "UTC")
	case err != nil || age > -5*time.Minute || offset > 14*time.Hour:
		if unknown != nil {
			table.Note("The server calls its own zone %s, which is ambiguous: write a name such as Europe/Paris.", serverZone)
		}
		table.Set("time_zone", server.String())
	default:
		if offset < ahead-5*time.Minute {
			offset = ahead.Truncate(time.Hour) + time.Hour
		}
		table.Note("The newest row would else lie in the future. Prefer the zone's name, such as Asia/Shanghai, to this offset.")
		table.Set("time_zone", time.Now().In(time.FixedZone("", int(offset.Seconds()))).Format("-07:00"))
	}
}
