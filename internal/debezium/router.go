package debezium

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/cdc/cdc/internal/draft"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// A router is the event router's settings, held against one table.
type router struct {
	*Connector
	table *source.Table
}

func (r router) setting(key string) string { return r.get(r.router + key) }

// column returns the column that a setting names, or nil.
func (r router) column(key, usual string) *source.Column {
	if i := r.table.Find(cmp.Or(r.setting(key), usual)); i >= 0 {
		return &r.table.Columns[i]
	}
	return nil
}

// table returns nil for one that is no outbox.
func (c *Connector) table(t *source.Table) (*draft.Block, error) {
	r := router{c, t}
	id, key := r.column("table.field.event.id", "id"), r.column("table.field.event.key", "aggregateid")
	payload, route := r.column("table.field.event.payload", "payload"), r.column("route.by.field", "aggregatetype")
	if id == nil || key == nil || payload == nil || route == nil {
		c.differ("table.include.list", "%s lacks a column that the router needs, and is left out", t)
		return nil, nil
	}
	keys, keyErr := c.converter("key")
	values, valueErr := c.converter("value")
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return nil, err
	}

	eventType := transform.Column(route.Name)
	if column := r.column("table.field.event.type", "type"); column != nil && column != route {
		eventType = transform.Column(column.Name) + " ?? " + eventType
	}
	columns := new(draft.Block).Set("event_id", id.Name).Set("event_type", eventType).
		Set("key", keys.spell(*key, false)).Set("payload", values.spell(*payload, r.expands(values)))
	for _, part := range []string{"timestamp", "schema_version", "source", "tags", "published"} {
		if t.Find(transform.UsualColumns(part)...) >= 0 {
			columns.Set(part, "none") // Debezium ignores it, so it must not make a row invalid
		}
	}
	if !key.NotNull && !keys.json {
		c.differ(r.router+"table.field.event.key", "a row whose %s is NULL gets the table's name as its key, where Debezium sends none", key.Name)
	}

	block := new(draft.Block).Set("name", t.String()).Set("topic", r.topic(route)).Set("columns", columns).
		Note("The value and the headers are as Debezium sends them.").Set("format", "raw").Set("payload_encoding", "bytes")
	if r.is(r.router+"route.tombstone.on.empty.payload", "true") {
		block.Set("tombstones", true)
	} else if !values.json {
		block.Set("tombstones", "null-only")
	}
	r.noteOthers()
	return block.Set("omit_standard_headers", true).Set("headers", r.headers(id)), nil
}

var (
	wholeMatch = regexp.MustCompile(`^\^?(?:\((?:\?P?<\w+>)?\.[*+]\)|\.[*+])\$?$`)
	group      = regexp.MustCompile(`\$\{\w+\}|\$[01]`)
)

func (r router) topic(route *source.Column) string {
	if pattern := r.setting("route.topic.regex"); pattern != "" && !wholeMatch.MatchString(pattern) {
		r.differ(r.router+"route.topic.regex", "cdc takes the whole of %s for every group; correct the table's topic, or use routes", route.Name)
	}
	replacement := cmp.Or(r.setting("route.topic.replacement"), "outbox.event.${routedByValue}")
	return group.ReplaceAllLiteralString(strings.ReplaceAll(replacement, "$${", "${"), "{"+transform.Column(route.Name)+"}")
}

func (r router) expands(values converter) bool {
	const key = "table.expand.json.payload"
	r.setting("table.json.payload.null.behavior")
	switch {
	case !r.is(r.router+key, "true"):
		return false
	case values.json && !values.schemas:
		r.differ(r.router+key, "cdc sends the payload whole, where Debezium drops nulls, empty arrays and the precision of decimals")
	default:
		r.differ(r.router+key, "cdc sends the payload's own JSON, without a schema derived from it")
	}
	return true
}

func (r router) headers(id *source.Column) *draft.Block {
	const key = "table.fields.additional.placement"
	headers, named := new(draft.Block), map[string]bool{}
	add := func(name string, column *source.Column) {
		if named[name] {
			r.differ(r.router+key, "cdc sends the header %s once", name)
			return
		}
		named[name] = true
		headers.Set(name, r.header(*column))
	}
	add("id", id)
	for _, placement := range r.list(r.router + key) {
		words := strings.Split(placement, ":")
		column := r.table.Find(words[0])
		switch {
		case column < 0:
			r.differ(r.router+key, "%s has no column %s", r.table, words[0])
		case len(words) == 2 && strings.EqualFold(words[1], "header"):
			add(words[0], &r.table.Columns[column])
		case len(words) == 3 && strings.EqualFold(words[1], "header"):
			add(words[2], &r.table.Columns[column])
		default:
			r.differ(r.router+key, "cdc cannot place %s anywhere but in a header: the value is the payload alone, and the key picks the partition", words[0])
		}
	}
	return headers
}

func (r router) header(column source.Column) string {
	switch column.Kind {
	case source.Binary:
		return "{" + transform.Column(column.Name) + "|base64}"
	case source.JSON:
		return r.asText(column)
	case source.Text, source.Integer:
	default:
		r.differ("header.converter", "the header from %s is spelled as SELECT gives it, and not as Debezium converts a %s", column.Name, column.Type)
	}
	return transform.Column(column.Name)
}

func (r router) noteOthers() {
	if converter := r.get("header.converter"); converter != "" && !strings.HasSuffix(converter, "SimpleHeaderConverter") && !strings.HasSuffix(converter, "StringConverter") {
		r.differ("header.converter", "cdc sends headers as plain text")
	}
	if r.setting("table.field.event.timestamp") != "" {
		r.differ(r.router+"table.field.event.timestamp", "a record has the time of sending, so that retention does not delete an old event on arrival")
	}
	if strings.EqualFold(r.setting("table.op.invalid.behavior"), "fatal") {
		r.differ(r.router+"table.op.invalid.behavior", "cdc ignores updates, and does not stop for one")
	}
	r.setting("table.field.additional.missing")
	r.setting("predicate")
}

// A converter is how Kafka Connect turns a key or a value into bytes.
type converter struct {
	*Connector
	key           string
	json, schemas bool
	bytes         bool
}

func (c *Connector) converter(side string) (converter, error) {
	v := converter{Connector: c, key: side + ".converter"}
	class := c.get(v.key)
	v.schemas = !c.is(v.key+".schemas.enable", "false")
	switch name := class[strings.LastIndexByte(class, '.')+1:]; name {
	case "":
		return v, problem.New("the connector leaves %s to its worker, and that decides the bytes which consumers get", v.key).
			WithFix("add --worker with the worker's properties file, or --set %s=CLASS", v.key)
	case "JsonConverter":
		v.json = true
	case "ByteArrayConverter", "BinaryDataConverter", "ByteBufferConverter":
		v.bytes = true
	case "StringConverter":
	default:
		c.differ(v.key, "cdc cannot encode as %s does, and sends the column as it is", name)
	}
	return v, nil
}

// asText returns the setting for a column's text as Debezium reads it.
func (c *Connector) asText(column source.Column, filters ...string) string {
	name := transform.Column(column.Name)
	if column.Kind == source.JSON && !c.Postgres {
		filters = append([]string{"compact"}, filters...)
		c.differ(column.Name, "cdc drops the spaces from MySQL's JSON as Debezium does, but spells very large and very small floats as MySQL does")
	}
	if filters == nil {
		return name
	}
	return "{" + name + "|" + strings.Join(filters, "|") + "}"
}

// spell returns the setting that gives a column's bytes as the converter does.
func (v converter) spell(column source.Column, expanded bool) string {
	schema, known := schemaOf(column)
	if !known || column.Kind == source.Binary && !v.json && !v.bytes {
		v.differ(v.key, "%s is sent as SELECT gives it, and not as Debezium converts a %s", column.Name, column.Type)
	}
	var value string
	switch {
	case !v.json:
		return v.asText(column)
	case expanded:
		return "{" + transform.Column(column.Name) + "|compact} ?? 'null'"
	case column.Kind == source.Integer:
		value = "{" + transform.Column(column.Name) + "}"
	case column.Kind == source.Binary:
		value = v.asText(column, "base64", "json")
	default:
		value = v.asText(column, "json")
	}
	before, after := "", ""
	if v.schemas {
		before, after = `{"schema":`+schema+`,"payload":`, "}"
	}
	value = transform.Verbatim(before) + value + transform.Verbatim(after)
	if column.NotNull {
		return value
	}
	return value + " ?? " + transform.Constant(before+"null"+after)
}

// schemaOf returns the schema that Debezium gives a column, as JsonConverter spells it.
func schemaOf(column source.Column) (schema string, known bool) {
	typ, name := "string", ""
	switch column.Type {
	case "int2", "smallint":
		typ = "int16"
	case "int4", "int":
		typ = "int32"
	case "int8", "bigint":
		typ = "int64"
	case "uuid":
		name = `,"name":"io.debezium.data.Uuid","version":1`
	case "json", "jsonb":
		name = `,"name":"io.debezium.data.Json","version":1`
	}
	if column.Kind == source.Binary {
		typ = "bytes"
	}
	optional := map[bool]string{true: "false", false: "true"}[column.NotNull]
	return `{"type":"` + typ + `","optional":` + optional + name + "}", typ != "string" || name != "" || column.Kind == source.Text
}
