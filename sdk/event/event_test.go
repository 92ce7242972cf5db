package event_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cdc/cdc/sdk/event"
)

const envelope = `{"event_id":"e-1","event_type":"order.created","schema_version":"1.0","timestamp":"2027-03-15T10:30:00Z","source":"shop","payload":{"total": 299.00}}`

func ExampleParse() {
	e, err := event.Parse(event.Record{Key: []byte("A-17"), Value: []byte(envelope)})
	fmt.Println(e.Type, e.Key, string(e.Payload), err)
	// Output: order.created A-17 {"total": 299.00} <nil>
}

func record(value string, headers ...string) event.Record {
	return event.Record{Value: []byte(value), Header: func(name string) string {
		for _, h := range headers {
			if value, ok := strings.CutPrefix(h, name+"="); ok {
				return value
			}
		}
		return ""
	}}
}

func TestEveryFormatGivesTheSameEvent(t *testing.T) {
	raw := record(`{"total": 299.00}`, "event_id=e-1", "event_type=order.created", "tags=a,b")
	raw.Raw, raw.Time = true, time.Date(2027, 3, 15, 10, 30, 0, 0, time.UTC)
	for name, r := range map[string]event.Record{
		"envelope": record(envelope, "tags=a, b"),
		"raw":      raw,
		"structured": record(`{"id":"e-1","type":"order.created","schemaversion":"1.0","time":"2027-03-15T10:30:00Z","source":"shop","tags":"a,b","data":{"total": 299.00}}`,
			"content-type=application/cloudevents+json"),
		"binary": record(`{"total": 299.00}`, "ce_specversion=1.0", "ce_id=e-1", "ce_type=order.created", "ce_schemaversion=1.0",
			"ce_time=2027-03-15T10:30:00Z", "ce_source=shop", "ce_tags=a,b"),
	} {
		e, err := event.Parse(r)
		if r.Raw {
			e.Source = "shop"
		}
		if string(e.Envelope()) != envelope || fmt.Sprint(e.Tags) != "[a b]" || err != nil {
			t.Errorf("%s gives %s with the tags %v: %v", name, e.Envelope(), e.Tags, err)
		}
	}
}

func TestMalformedEventsKeepTheirHeaders(t *testing.T) {
	for old, broken := range map[string]string{
		`"e-1"`: `""`, `e-1`: `\u0000`, `-1"`: strings.Repeat("x", 255) + `"`, `"order.created"`: "7", `2027-03-15T`: "", `"payload"`: `"data"`, `"shop"`: `""`, "total": "\xff", "}}": "}",
	} {
		e, err := event.Parse(record(strings.Replace(envelope, old, broken, 1), "event_type=order.created"))
		if !errors.Is(err, event.ErrInvalid) || e.Type != "order.created" {
			t.Errorf("with %q for %s: the type %q, and %v", broken, old, e.Type, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(envelope, "content-type=application/cloudevents+json")
	f.Add(envelope, "")
	f.Fuzz(func(t *testing.T, value, header string) {
		e, err := event.Parse(record(value, header))
		if err == nil && e.Validate() != nil || err != nil && !errors.Is(err, event.ErrInvalid) {
			t.Errorf("Parse says %v, and Validate %v", err, e.Validate())
		}
	})
}
