package event

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"
)

// A Record is a message as any broker's client gives it.
type Record struct {
	Key, Value []byte
	// Header returns the value of a header, or "". It may be nil.
	Header func(name string) string
	// Raw says that Value is the payload alone, as with `format: raw`. The event's timestamp is then Time.
	Raw  bool
	Time time.Time
}

// Parse reads cdc's envelope, or a CloudEvent in either mode, and validates it. With an error,
// which wraps [ErrInvalid], it still returns what the key and the headers say.
func Parse(r Record) (Event, error) {
	header := r.Header
	if header == nil {
		header = func(string) string { return "" }
	}
	e := Event{
		ID: cmp.Or(header("event_id"), header("ce_id")), Type: cmp.Or(header("event_type"), header("ce_type")), Key: string(r.Key),
		Tags: SplitTags(cmp.Or(header("tags"), header("ce_tags"))), Traceparent: cmp.Or(header("traceparent"), header("ce_traceparent")),
		Redelivered: header("redelivered") != "",
	}
	switch {
	case header("ce_specversion") != "":
		e.SchemaVersion, e.Source, e.Payload = header("ce_schemaversion"), header("ce_source"), r.Value
		e.Timestamp, _ = time.Parse(time.RFC3339Nano, header("ce_time")) // Validate misses it
		return e, e.Validate()
	case strings.HasPrefix(header("content-type"), "application/cloudevents+json"):
		return e.withCloudEvent(r.Value)
	case r.Raw:
		if e.SchemaVersion, e.Timestamp, e.Payload = "1.0", r.Time, r.Value; r.Value == nil {
			e.Payload = json.RawMessage("null")
		}
		return e, e.Validate()
	}
	return e.withEnvelope(r.Value)
}

func (e Event) withEnvelope(value []byte) (Event, error) {
	whole := e
	whole.ID, whole.Type = "", ""
	if err := decode(value, &whole); err != nil {
		return e, err
	}
	if whole.Payload == nil || whole.SchemaVersion == "" || whole.Source == "" {
		return e, Invalid("it is not an envelope: it lacks the payload, the schema_version or the source")
	}
	if err := whole.validateHead(); err != nil {
		return e, err
	}
	return whole, nil
}

func (e Event) withCloudEvent(value []byte) (Event, error) {
	cloud := struct {
		ID, Type, SchemaVersion, Source, Tags, Traceparent string

		Time  time.Time
		Data  json.RawMessage
		Bytes json.RawMessage `json:"data_base64"`
	}{Data: json.RawMessage("null")}
	if err := decode(value, &cloud); err != nil {
		return e, err
	}
	e.ID, e.Type, e.SchemaVersion, e.Source, e.Timestamp = cloud.ID, cloud.Type, cloud.SchemaVersion, cloud.Source, cloud.Time
	e.Tags, e.Traceparent, e.Payload = SplitTags(cloud.Tags), cloud.Traceparent, cloud.Data
	if cloud.Bytes != nil {
		e.Payload = cloud.Bytes // a string, as in the envelope
	}
	return e, e.validateHead()
}

func decode(value []byte, into any) error {
	if !utf8.Valid(value) {
		return Invalid("it is not UTF-8")
	}
	if err := json.Unmarshal(value, into); err != nil {
		return Invalid("it is not an event in JSON: %v", err)
	}
	return nil
}

// SplitTags takes comma-separated tags apart.
func SplitTags(list string) (tags []string) {
	for tag := range strings.SplitSeq(list, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}
