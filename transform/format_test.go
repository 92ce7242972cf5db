package transform_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

func TestPayloadEncodings(t *testing.T) {
	for _, tt := range []struct{ encoding, column, stored, enveloped, raw string }{
		{"json", "payload", `{ "a": 299.00 }`, `{ "a": 299.00 }`, `{ "a": 299.00 }`},
		{"json", "payload", null, `null`, `null`},
		{"text", "payload", "say \"hi\"\n", `"say \"hi\"\n"`, "say \"hi\"\n"},
		{"text", "payload.body", `{"body":"a\tb"}`, `"a\tb"`, "a\tb"},
		{"bytes", "payload", "\x08\x2a\xff", `"CCr/"`, "\x08\x2a\xff"},
		{"bytes", "payload", "sixteen bytes!!!", `"c2l4dGVlbiBieXRlcyEhIQ=="`, "sixteen bytes!!!"},
		{"bytes", "payload", null, `null`, ""},
		{"Base64", "payload", "CC\r\no=\n", `"CCo="`, "\x08\x2a"},
		{"base64", "payload.body", `{"body":"CCr\/"}`, `"CCr/"`, "\x08\x2a\xff"},
		{"base64-json", "payload.body", `{"body":"eyJhIjogMS4wfQ"}`, `{"a": 1.0}`, `{"a": 1.0}`},
		{"bytes", `{{"v":{payload|compact|json}}} ?? 'none'`, `{"a": [1, " "]}`, "", `{"v":"{\"a\":[1,\" \"]}"}`},
		{"bytes", `{{"v":{payload|json}}} ?? 'it''s ?? {none}'`, null, "", `it's ?? {none}`},
	} {
		opts := transform.Options{PayloadEncoding: tt.encoding, Columns: transform.Columns{Payload: tt.column}}
		if tt.enveloped != "" {
			record := newRig(t, "id type payload:binary", opts, transform.Env{}).record("e", "t", tt.stored)
			wantEqual(t, tt.encoding+" in the envelope", gjson.GetBytes(record.Value, "payload").Raw, tt.enveloped)
			isBase64 := tt.stored != null && (tt.encoding == "bytes" || tt.encoding[1:] == "ase64")
			wantEqual(t, tt.encoding+" is announced", string(record.Header("payload_encoding")) == "base64", isBase64)
		}
		opts.Format = "raw"
		value := newRig(t, "id type payload:binary", opts, transform.Env{}).record("e", "t", tt.stored).Value
		wantEqual(t, tt.encoding+" by itself", string(value), tt.raw)
		wantEqual(t, tt.encoding+" is a tombstone", value == nil, false)
	}
	for encoding, want := range map[string]string{"text": "valid UTF-8", "base64": "does not hold base64", "json": "does not hold JSON"} {
		wantContains(t, newRig(t, "id type payload", transform.Options{PayloadEncoding: encoding}, transform.Env{}).letter("e", "t", "\xff").Reason.Cause, want)
	}
}

func TestPathsLeadIntoADecodedPayload(t *testing.T) {
	opts := transform.Options{PayloadEncoding: "base64-json", Columns: transform.Columns{Payload: "payload.body", Key: "event.payload.a", EventID: "payload.id"}}
	r := newRig(t, "type payload", opts, transform.Env{})
	wantEqual(t, "key", string(r.record("t", `{"id":"e","body":"eyJhIjogMS4wfQ=="}`).Key), "1.0")
	wantContains(t, r.letter("t", `{"id":"e","body":"CCo="}`).Reason.Cause, "does not hold JSON")
	opts.PayloadEncoding = "base64"
	_, err := transform.New(r.table, opts, transform.Env{Source: "shop"})
	problemtest.Want(t, err, "a path into the payload, whose encoding is base64")
}

func TestTombstones(t *testing.T) {
	for setting, want := range map[string]string{"false": "false false false", "true": "true true false", "null-only": "true false false"} {
		r := newRig(t, "id type payload", transform.Options{Format: "raw", PayloadEncoding: "bytes", Tombstones: setting}, transform.Env{})
		isTombstone := func(payload string) bool { return r.record("e", "t", payload).Value == nil }
		wantEqual(t, "tombstones: "+setting, fmt.Sprint(isTombstone(null), isTombstone(" "), isTombstone("{}")), want)
	}
	problemtest.Want(t, validate(transform.Options{Tombstones: "true"}), "need the format raw")
}

// asCloudEvent reads a record as Kafka's protocol binding says, with the SDK's own readers.
func asCloudEvent(t *testing.T, r sink.Record) event.Event {
	t.Helper()
	e := event.New()
	if string(r.Header("content-type")) == event.ApplicationCloudEventsJSON {
		if err := json.Unmarshal(r.Value, &e); err != nil {
			t.Fatal(err, string(r.Value))
		}
	} else {
		version := spec.WithPrefix("ce_").Version(string(r.Header("ce_specversion")))
		for _, h := range r.Headers {
			if err := version.SetAttribute(e.Context, h.Key, string(h.Value)); err != nil {
				t.Fatal(err)
			}
		}
		e.SetDataContentType(string(r.Header("content-type")))
		e.DataEncoded = r.Value
	}
	if err := e.Validate(); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestCloudEvents(t *testing.T) {
	for _, format := range []string{"cloudevents", "cloudevents-binary"} {
		for _, tt := range []struct{ encoding, payload, source, want string }{
			{"json", `{"total":299.00}`, "/shop/eu", "/shop/eu application/json"},
			{"text", `say "hi"`, "1: order service", "1%3A%20order%20service text/plain; charset=utf-8"},
			{"bytes", "\x08\x2a\xff", null, "shop application/octet-stream"},
		} {
			r := newRig(t, "id type payload source tags traceparent", transform.Options{Format: format, PayloadEncoding: tt.encoding}, transform.Env{})
			e := asCloudEvent(t, r.record(`e"1`, "order.created", tt.payload, tt.source, "a,b", "00-ab"))
			wantEqual(t, format, fmt.Sprintln(e.ID(), e.Type(), e.Time().UTC(), e.Extensions(), e.Source(), e.DataContentType()),
				`e"1 order.created 2027-03-16 00:00:00.5 +0000 UTC map[schemaversion:1.0 tags:a,b traceparent:00-ab] `+tt.want+"\n")
			wantEqual(t, format+" data", string(e.Data()), tt.payload)
		}
	}
	empty := asCloudEvent(t, newRig(t, "id type payload", transform.Options{Format: "cloudevents"}, transform.Env{}).record("e", "t", null))
	wantEqual(t, "the data of a NULL", len(empty.Data()), 0)
}

func TestHeaders(t *testing.T) {
	opts := transform.Options{
		Headers: transform.Headers{{Name: "tenant", From: "tenant"}, {Name: "ID", From: "event_id"}, {Name: "from", From: "'shop'"}, {Name: "n", From: "{tenant|04x}"}},
		Columns: transform.Columns{Headers: "meta", Traceparent: "context"},
	}
	r := newRig(t, "id type payload tenant meta context", opts, transform.Env{})
	record := r.record("e", "t", "1", "255", ` {"event_id":"forged","a\u0062":"x\ty","n":1,"v":[1, 2.0],"z":null}`, "#comment\r\ntraceparent=00-ab\r\n")
	wantEqual(t, "headers", headersOf(record), "event_id=e event_type=t traceparent=00-ab tenant=255 ID=e from=shop n=00ff ab=x\ty v=[1, 2.0] z=")
	wantEqual(t, "a null header", record.Headers[len(record.Headers)-1].Value == nil, true)
	wantContains(t, r.letter("e", "t", "1", "1", `["a"]`, null).Reason.Cause, "column meta does not hold a JSON object")
	wantContains(t, r.letter("e", "t", "1", "x", null, null).Reason.Cause, "which the filter 04x needs")

	opts = transform.Options{OmitStandardHeaders: true, Headers: opts.Headers[:1]}
	wantEqual(t, "headers", headersOf(newRig(t, "id type payload tenant", opts, transform.Env{Redelivery: true}).record("e", "t", "1", "7")), "redelivered=true tenant=7")
}

func TestFallbacksAndConstants(t *testing.T) {
	opts := transform.Options{Columns: transform.Columns{EventID: "payload.id ?? id", EventType: "'task'", Key: "payload.k ?? note ?? table_name", Source: "none"}}
	r := newRig(t, "id:integer payload note source", opts, transform.Env{})
	record := r.record("7", `{"id":"e","k":""}`, "n", "web")
	wantEqual(t, "record", fmt.Sprintf("%s %s %s", record.Key, headersOf(record), gjson.GetBytes(record.Value, "source")), "n event_id=e event_type=task shop")
	record = r.record("7", `{"id":null}`, null, "web")
	wantEqual(t, "record", fmt.Sprintf("%s %s", record.Key, record.Header("row_id")), "outbox 7")
}

func TestTimeFormats(t *testing.T) {
	for _, tt := range []struct{ format, kind, stored, want string }{
		{"", "integer", "1772619630", "2026-03-04T10:20:30Z"},
		{"", "integer", "1772619630123", "2026-03-04T10:20:30.123Z"},
		{"", "text", "1772619630123456", "2026-03-04T10:20:30.123456Z"},
		{"", "integer", "1772619630123456789", "2026-03-04T10:20:30.123456789Z"},
		{"", "number", "1772619630.500", "2026-03-04T10:20:30.5Z"},
		{"", "integer", "20260304102030", ""},
		{"", "integer", "42", ""},
		{"EPOCH_MS", "integer", "-1500", "1969-12-31T23:59:58.5Z"},
		{"epoch_s", "integer", "1772619630123456789", ""},
		{"02/01/2006 15:04:05", "text", "04/03/2026 11:20:30", "2026-03-04T10:20:30Z"},
		{"02/01/2006 15:04:05", "text", "2026-03-04 11:20:30", ""},
		{"Mon, 2 Jan 2006 15:04:05 -0700", "text", "Wed, 4 Mar 2026 10:20:30 +0000", "2026-03-04T10:20:30Z"},
	} {
		r := newRig(t, "id type payload created_at:"+tt.kind, transform.Options{TimeFormat: tt.format, TimeZone: "Europe/Berlin"}, transform.Env{})
		if tt.want == "" {
			wantContains(t, r.letter("e", "t", "1", tt.stored).Reason.Fix, "time_format")
		} else {
			wantEqual(t, tt.stored, gjson.GetBytes(r.record("e", "t", "1", tt.stored).Value, "timestamp").Str, tt.want)
		}
	}
	for _, format := range []string{"yyyy-MM-dd", "%Y-%m-%d", "2006-01-02 03:04", "epoch_millis", "2006-01-02 15:04 MST"} {
		problemtest.Want(t, validate(transform.Options{TimeFormat: format}), "time_format")
	}
}

type schemasFunc func(eventType, version, payload string) (*problem.Problem, error)

func (f schemasFunc) Validate(eventType, version []byte, payload func() []byte) (*problem.Problem, error) {
	return f(string(eventType), string(version), string(payload()))
}

func TestOnlyAViolationIsADeadLetter(t *testing.T) {
	outage := problem.Passing("the registry is down")
	r := newRig(t, "id type payload", transform.Options{PayloadEncoding: "bytes"}, transform.Env{Schemas: schemasFunc(func(eventType, version, payload string) (*problem.Problem, error) {
		if eventType == "later" {
			return nil, outage
		}
		return problem.New("%s %s %q", eventType, version, payload), nil
	})})
	wantEqual(t, "reason", r.letter("e", "t", "[1]").Reason.Cause, `t 1.0 "[1]"`)
	wantEqual(t, "reason", r.letter("e", "t", "[1").Reason.Cause, `t 1.0 ""`)
	wantEqual[error](t, "error", r.stop("e", "later", "1"), outage)
}
