package transform_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

const (
	uuidText  = "0b5f6c1e-3d0a-4c55-9a41-7f2d8e6b9c10"
	uuidBytes = "\x0b\x5f\x6c\x1e\x3d\x0a\x4c\x55\x9a\x41\x7f\x2d\x8e\x6b\x9c\x10"
)

func TestRecord(t *testing.T) {
	tests := []struct {
		name, columns       string
		use                 transform.Columns
		row                 []string
		key, headers, value string
	}{{
		name:    "every part under a usual name",
		columns: "id:integer EventId TYPE data:json aggregateId occurred_at:instant created_at:instant schema_version source tags traceparent",
		row: []string{"1", uuidText, "order.created", `{"total": 299.00, "n":12345678901234567890}`, "A-17",
			"2027-03-15 10:30:00+00", "2020-01-01 00:00:00+00", "2.1", "billing", "a,b", "00-ab-cd-01"},
		key:     "A-17",
		headers: "event_id=" + uuidText + " event_type=order.created tags=a,b traceparent=00-ab-cd-01",
		value: `{"event_id":"` + uuidText + `","event_type":"order.created","schema_version":"2.1",` +
			`"timestamp":"2027-03-15T10:30:00Z","source":"billing","payload":{"total": 299.00, "n":12345678901234567890}}`,
	}, {
		name:    "only the required columns",
		columns: "id type body",
		row:     []string{"e", "t", " [1]\n"},
		key:     "outbox",
		headers: "event_id=e event_type=t",
		value:   `{"event_id":"e","event_type":"t","schema_version":"1.0","timestamp":"2027-03-16T00:00:00.5Z","source":"shop","payload": [1]` + "\n}",
	}, {
		name:    "NULL and empty values",
		columns: "id type payload:json partition_key created_at:instant schema_version source tags traceparent",
		row:     []string{"e", "t", null, null, null, "", null, null, ""},
		key:     "outbox",
		headers: "event_id=e event_type=t",
		value:   `{"event_id":"e","event_type":"t","schema_version":"1.0","timestamp":"2027-03-16T00:00:00.5Z","source":"shop","payload":null}`,
	}, {
		name:    "binary values and characters to escape",
		columns: "id:binary type:binary payload:binary aggregate_id:binary",
		row:     []string{uuidBytes, "<a&\"\\\n\x01é\u2028>", `"x"`, uuidBytes},
		key:     uuidText,
		headers: "event_id=" + uuidText + " event_type=<a&\"\\\n\x01é\u2028>",
		value: `{"event_id":"` + uuidText + `","event_type":"<a&\"\\\n\u0001é` + "\u2028" +
			`>","schema_version":"1.0","timestamp":"2027-03-16T00:00:00.5Z","source":"shop","payload":"x"}`,
	}, {
		name:    "paths and templates",
		columns: "n:integer tenant doc",
		use: transform.Columns{EventID: "{tenant}-{ n }", EventType: "doc.head.type", Payload: "doc.body", Key: "payload.lines.1.sku",
			Timestamp: "doc.head.at", SchemaVersion: "doc.head.v", Source: "{source_name}/{tenant}", Tags: "doc.head.none"},
		row:     []string{"7", "acme", `{"head":{"type":"caf\u00e9","at":"2027-03-15T12:30:00+02:00","v":1.10},"body": {"lines":[{},{"sku":9.0}] } }`},
		key:     "9.0",
		headers: "event_id=acme-7 event_type=café",
		value: `{"event_id":"acme-7","event_type":"café","schema_version":"1.10","timestamp":"2027-03-15T10:30:00Z",` +
			`"source":"shop/acme","payload":{"lines":[{},{"sku":9.0}] }}`,
	}}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := newRig(t, tt.columns, transform.Options{Columns: tt.use}, transform.Env{}).record(tt.row...)
			wantEqual(t, "topic", r.Topic, "shop.events")
			wantEqual(t, "key", string(r.Key), tt.key)
			wantEqual(t, "headers", headersOf(r), tt.headers)
			wantEqual(t, "value", string(r.Value), tt.value)
		})
	}
}

func TestEventID(t *testing.T) {
	// From Python: uuid.uuid5(uuid.NAMESPACE_URL, "cdc://shop/public.outbox/" + name).
	const (
		of42AndTime = "06de7151-5264-50e9-a268-1c224d12a78b" // 42/2027-03-15T10:30:00.12Z
		of42        = "27285f8c-bf62-57ef-95bd-6e776e1baec7"
		ofMinus7    = "c4138de0-6d13-509e-9fbf-5a301281bfc8"
	)
	tests := []struct{ kind, setting, value, created, id, rowID string }{
		{"integer", "", "42", "2027-03-15 10:30:00.120000+00", of42AndTime, "42"},
		{"integer", "", "42", "2027-03-15 10:30:00.12", of42AndTime, "42"},
		{"integer", "", "42", null, of42, "42"},
		{"integer", "", "-7", null, ofMinus7, "-7"},
		{"integer", "{id}", "42", null, "42", ""},
		{"number", "", "42", null, of42, "42"},
		{"number", "", "42.0", null, "42.0", ""},
		{"text", "", "42", null, "42", ""},
		{"text", "", "sixteen letters!", null, "sixteen letters!", ""},
		{"json", "id.n", `{"n":42}`, null, of42, "42"},
		{"json", "id.n", `{"n":"42"}`, null, "42", ""},
		{"json", "id.n", `{"n":4e2}`, null, "4e2", ""},
	}
	for _, tt := range tests {
		t.Run(tt.kind+" "+tt.setting+tt.value, func(t *testing.T) {
			opts := transform.Options{Columns: transform.Columns{EventID: tt.setting}}
			r := newRig(t, "id:"+tt.kind+" type payload created_at:instant", opts, transform.Env{}).record(tt.value, "t", "1", tt.created)
			want := "event_id=" + tt.id + " event_type=t"
			if tt.rowID != "" {
				want += " row_id=" + tt.rowID
			}
			wantEqual(t, "headers", headersOf(r), want)
			wantContains(t, string(r.Value), `{"event_id":"`+tt.id+`",`)
		})
	}
}

func TestKey(t *testing.T) {
	deep := strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000)
	tests := []struct{ name, setting, doc, want string }{
		{"a column with a dot in its name", "doc.x", `{"x":"path"}`, "column"},
		{"bytes that are not text", "raw", `{}`, "\xff"},
		{"empty", "doc.a", `{"a":""}`, ""},
		{"missing", "doc.a", `{"b":{"a":1}}`, "outbox"},
		{"null", "doc.a", `{"a":null}`, "outbox"},
		{"NULL document", "doc.a", null, "outbox"},
		{"NULL in a template", "{id}-{doc.a}", `{}`, "outbox"},
		{"a string is no document", "doc.a", `"{\"a\":1}"`, "outbox"},
		{"first of two members", "doc.a", `{"a":1,"a":2}`, "1"},
		{"escaped name", "doc.é", `{"\u00e9":true}`, "true"},
		{"no wildcard", "doc.a*", `{"ab":1,"a*":2}`, "2"},
		{"no count", "doc.a.#", `{"a":[1]}`, "outbox"},
		{"no query", "doc.a.#(b==1)", `{"a":[{"b":1}]}`, "outbox"},
		{"no modifier", "doc.@this", `{"@this":3}`, "3"},
		{"no constant", "doc.a.0|!true", `{"a":[1]}`, "outbox"},
		{"past deep nesting", "doc.b", `{"a":` + deep + `,"b":4}`, "4"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			opts := transform.Options{Columns: transform.Columns{Key: tt.setting}}
			r := newRig(t, "id type payload doc:json doc.x raw:binary", opts, transform.Env{}).record("e", "t", "1", tt.doc, "column", "\xff")
			wantEqual(t, "key", string(r.Key), tt.want)
			wantEqual(t, "key is nil", r.Key == nil, false)
		})
	}
}

func TestTextPayload(t *testing.T) {
	r := newRig(t, "id type payload", transform.Options{}, transform.Env{})
	for _, payload := range []string{`{"a":1,"a":2}`, `"\ud800"`, `"\u0000<>"`, "1e999", "null", "\t{ }\r\n"} {
		value := r.record("e", "t", payload).Value
		wantContains(t, string(value), `"payload":`+payload+"}")
		wantEqual(t, "valid", json.Valid(value), true)
	}
	for _, payload := range []string{"", " ", "hello", "{} {}", `1,"source":"x"`, "\"\xff\"", "\"\n\"", "\ufeff{}", "NaN", strings.Repeat("[", 1<<20)} {
		wantEqual(t, "cause", r.letter("e", "t", payload).Reason.Cause, "column payload does not hold JSON")
	}
}

func TestTags(t *testing.T) {
	tests := []struct{ kind, value, want, cause string }{
		{kind: "text", value: " a , b c,,", want: " tags=a,b c"},
		{kind: "text", value: " , "},
		{kind: "text", value: `["a","b"]`, want: " tags=a,b"},
		{kind: "text", value: "[urgent],b", want: " tags=[urgent],b"},
		{kind: "json", value: `["a", "", null, "\u00e9"]`, want: " tags=a,é"},
		{kind: "json", value: `"a,b"`, want: " tags=a,b"},
		{kind: "json", value: `[]`},
		{kind: "json", value: `null`},
		{kind: "json", value: `["a,b"]`, cause: `the tag "a,b" in column tags has a comma`},
		{kind: "json", value: `["a",1]`, cause: "does not hold tags"},
		{kind: "json", value: `{"a":"b"}`, cause: "does not hold tags"},
		{kind: "json", value: `["\ud800"]`, cause: "UTF-8"},
		{kind: "text", value: "\xff", cause: "UTF-8"},
	}
	for _, tt := range tests {
		t.Run(tt.kind+" "+tt.value, func(t *testing.T) {
			r := newRig(t, "id type payload tags:"+tt.kind, transform.Options{}, transform.Env{})
			if tt.cause != "" {
				wantContains(t, r.letter("e", "t", "1", tt.value).Reason.Cause, tt.cause)
				return
			}
			wantEqual(t, "headers", headersOf(r.record("e", "t", "1", tt.value)), "event_id=e event_type=t"+tt.want)
		})
	}
}

func TestFaultyRows(t *testing.T) {
	tests := []struct {
		name, columns string
		use           transform.Columns
		row           []string
		cause, id     string
	}{
		{name: "NULL id", row: []string{null, "t", "1"}, cause: "the event_id is missing: column id is NULL or empty"},
		{name: "empty id", row: []string{"", "t", "1"}, cause: "the event_id is missing"},
		{name: "empty type", row: []string{"e", "", "1"}, cause: "the event_type is missing", id: "e"},
		{name: "id not UTF-8", row: []string{"\xff", "t", "1"}, cause: "column id does not hold valid UTF-8"},
		{name: "source not UTF-8", columns: "id type payload source", row: []string{"e", "t", "1", "caf\xe9"}, cause: "column source does not hold valid UTF-8", id: "e"},
		{name: "lone surrogate", use: transform.Columns{EventType: "payload.t"}, row: []string{"e", "t", `{"t":"\udc00"}`}, cause: "path payload.t does not hold valid UTF-8", id: "e"},
		{name: "path into broken text", use: transform.Columns{Key: "type.a"}, row: []string{"e", `{"a":1`, "1"}, cause: "column type does not hold JSON", id: "e"},
		{name: "missing payload", use: transform.Columns{Payload: "payload.body"}, row: []string{"e", "t", "{}"}, cause: "nothing at path payload.body", id: "e"},
		{name: "bad time keeps a text id", columns: "id type payload created_at", row: []string{"e", "t", "1", "soon"}, cause: "not a time", id: "e"},
		{name: "bad time derives no id", columns: "id:integer type payload created_at", row: []string{"1", "t", "1", "soon"}, cause: "not a time"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			letter := newRig(t, cmp.Or(tt.columns, "id type payload"), transform.Options{Columns: tt.use}, transform.Env{}).letter(tt.row...)
			wantContains(t, letter.Reason.Cause, tt.cause)
			wantEqual(t, "has a fix", letter.Reason.Fix != "", true)
			wantEqual(t, "event id", letter.EventID, tt.id)
		})
	}
}

func TestRecordSizeLimit(t *testing.T) {
	limited := func(maxSize int) *rig {
		return newRig(t, "id type payload", transform.Options{}, transform.Env{Topics: &broker{maxSize: maxSize}})
	}
	record := limited(1000).record("e", "t", "123")
	limited(record.Size()).record("e", "t", "123")
	wantContains(t, limited(record.Size()-1).letter("e", "t", "123").Reason.Error(), "topic shop.events accepts", "max.message.bytes")
}

type unspelled struct{ t *testing.T }

func (u unspelled) String() string {
	u.t.Error("the position was spelled for a good row")
	return ""
}

func TestUsualRowsDoNotAllocate(t *testing.T) {
	for _, tt := range usualRows {
		if tt.pooled {
			continue // the race detector empties pools at random
		}
		r := newRig(t, tt.columns, tt.opts, transform.Env{})
		row := rowOf(r.table, tt.row...)
		var b sink.Batch
		allocs := testing.AllocsPerRun(100, func() {
			b.Reset()
			if err := r.Append(&b, row, unspelled{t}); err != nil {
				t.Fatal(err)
			}
		})
		wantEqual(t, tt.name, int(allocs), 0)
	}
}
