package pulsar

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// maxProperties bounds the key and the headers, which the client writes twice.
const maxProperties = 32 << 10

func refuse(key []byte, headers []sink.Header, _ int) *problem.Problem {
	size := len(key)
	for _, h := range headers {
		if size += 8 + len(h.Key) + len(h.Value); !utf8.Valid(h.Value) {
			return sink.BadHeader(h.Key, "is not text, as Pulsar's properties must be")
		}
	}
	switch {
	case size > maxProperties:
		return sink.HeadersTooLarge(size, maxProperties)
	case !utf8.Valid(key):
		return problem.New("the key is not text, as Pulsar's must be").WithFix("take the key from another column")
	}
	return nil
}

// emptyKey is the ordering key of the events whose key is empty.
const emptyKey = "cdc.empty"

func messageOf(r *sink.Record) *pulsar.ProducerMessage {
	m := &pulsar.ProducerMessage{Key: string(r.Key), Payload: r.Value, Properties: make(map[string]string, len(r.Headers))}
	if m.Key == "" { // which the client takes for none, and sends to each partition in turn
		m.OrderingKey = emptyKey
	}
	for _, h := range r.Headers {
		m.Properties[h.Key] = string(h.Value)
	}
	return m
}

func recordOf(topic string, m pulsar.Message) *sink.Record {
	r := &sink.Record{Topic: topic, Key: []byte(m.Key()), Value: m.Payload()}
	for _, name := range slices.Sorted(maps.Keys(m.Properties())) {
		r.Headers = append(r.Headers, sink.Header{Key: name, Value: []byte(m.Properties()[name])})
	}
	return r
}
