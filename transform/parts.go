package transform

import (
	"bytes"

	"github.com/cdc/cdc/internal/jsonscan"
	"github.com/cdc/cdc/sink"
)

// Parts is what a record says of its event. They point into the record, and one that it does not say is nil.
type Parts struct{ ID, Type, Timestamp, Tags, Payload []byte }

// PartsOf reads a record of any format, or of none.
func PartsOf(r *sink.Record) Parts {
	p, isEnvelope := envelopeParts(r.Value)
	if !isEnvelope && bytes.Equal(r.Header("content-type"), structuredType) {
		member := func(name string) []byte { return jsonscan.Find(r.Value, []string{name}) }
		text := func(name string) []byte { return nilIfEmpty(jsonscan.Unquote(member(name))) }
		p = Parts{text("id"), text("type"), text("time"), text("tags"), firstText(member("data"), member("data_base64"))}
	} else if !isEnvelope {
		p = Parts{ID: r.Header("ce_id"), Type: r.Header("ce_type"), Timestamp: r.Header("ce_time"), Tags: r.Header("ce_tags"), Payload: r.Value}
	}
	p.ID = firstText(r.Header("event_id"), p.ID, r.Header("id")) // the last is Debezium's
	p.Type, p.Tags = firstText(r.Header("event_type"), p.Type), firstText(r.Header("tags"), p.Tags)
	return p
}

// envelopeParts relies on the order of the members, and so need not go through the payload.
func envelopeParts(value []byte) (p Parts, ok bool) {
	var ignored []byte
	for _, member := range [...]struct {
		before string
		text   *[]byte
	}{{`{"event_id":`, &p.ID}, {`,"event_type":`, &p.Type}, {`,"schema_version":`, &ignored}, {`,"timestamp":`, &p.Timestamp}, {`,"source":`, &ignored}} {
		if value, ok = bytes.CutPrefix(value, []byte(member.before)); !ok || len(value) == 0 || value[0] != '"' {
			return Parts{}, false
		}
		end := jsonscan.SkipString(value, 0)
		*member.text, value = nilIfEmpty(jsonscan.Unquote(value[:end])), value[end:]
	}
	if value, ok = bytes.CutPrefix(value, []byte(`,"payload":`)); ok {
		p.Payload, ok = bytes.CutSuffix(value, closingBrace)
	}
	return p, ok
}

func nilIfEmpty(text []byte) []byte { return firstText(text) }

func firstText(texts ...[]byte) []byte {
	for _, text := range texts {
		if len(text) > 0 {
			return text
		}
	}
	return nil
}

// Redelivered is the header of a record that was sent again by hand, and so comes out of its order.
var Redelivered = sink.Header{Key: "redelivered", Value: []byte("true")}
