package rabbitmq

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink"
)

const (
	keyHeader = "key"
	// Each tag also gets a header of its own, on which a headers exchange can match.
	tagPrefix = "tag."

	maxShortString = 255
	maxHeaderBytes = 100 << 10 // all must fit one frame
)

func refuse(key []byte, headers []sink.Header, _ int) *problem.Problem {
	size := len(key)
	for _, h := range headers {
		size += 8 + len(h.Key) + len(h.Value)
		switch {
		case h.Key == keyHeader || h.Key == "CC" || h.Key == "BCC" || strings.HasPrefix(h.Key, tagPrefix):
			return sink.BadHeader(h.Key, "has a name that would change how the message is routed")
		case len(h.Key) > maxShortString:
			return sink.BadHeader(h.Key, "has a name of over 255 bytes")
		case h.Key == "tags":
			for _, tag := range event.SplitTags(string(h.Value)) {
				if size += 8 + len(tagPrefix+tag); len(tagPrefix+tag) > maxShortString {
					return sink.BadHeader(tagPrefix+tag, "has a name of over 255 bytes")
				}
			}
		}
	}
	if size > maxHeaderBytes {
		return sink.HeadersTooLarge(size, maxHeaderBytes)
	}
	return nil
}

func messageOf(r *sink.Record) amqp.Publishing {
	m := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: r.Value, Headers: make(amqp.Table, len(r.Headers)+1)}
	if r.Key != nil {
		m.Headers[keyHeader] = fieldOf(r.Key)
	}
	for _, h := range r.Headers {
		m.Headers[h.Key] = fieldOf(h.Value)
		switch short := len(h.Value) <= maxShortString; {
		case h.Key == "event_id" && short:
			m.MessageId = string(h.Value)
		case h.Key == "event_type" && short:
			m.Type = string(h.Value)
		case h.Key == "tags":
			for _, tag := range event.SplitTags(string(h.Value)) {
				m.Headers[tagPrefix+tag] = "true"
			}
		}
	}
	return m
}

// fieldOf keeps what is not text as bytes, which clients would otherwise decode.
func fieldOf(value []byte) any {
	switch {
	case value == nil:
		return nil
	case utf8.Valid(value):
		return string(value)
	}
	return value
}

func recordOf(d *amqp.Delivery) *sink.Record {
	r := &sink.Record{Topic: d.RoutingKey, Value: d.Body}
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		value, _ := d.Headers[name].([]byte)
		if text, isText := d.Headers[name].(string); isText {
			value = []byte(text)
		}
		if name == keyHeader {
			r.Key = value
		} else if !strings.HasPrefix(name, tagPrefix) {
			r.Headers = append(r.Headers, sink.Header{Key: name, Value: value})
		}
	}
	return r
}
