package rocketmq

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink"
)

// keyProperty is where RocketMQ's own clients put the key that chose the queue.
const keyProperty = "__SHARDINGKEY"

// maxProperties leaves room, within the broker's 32 KiB, for the tag, the id and what it adds itself.
const maxProperties = 15 << 10

// isOwn reports whether a property may be one of RocketMQ's, such as DELAY or TAGS. Each release has more, and none has a small letter.
func isOwn(name string) bool { return name == strings.ToUpper(name) || strings.HasPrefix(name, "__") }

// isText reports whether a value survives as a property, between which these two bytes stand.
func isText(value []byte) bool { return utf8.Valid(value) && !bytes.ContainsAny(value, "\x01\x02") }

func refuse(key []byte, headers []sink.Header, valueSize int) *problem.Problem {
	size := len(key)
	for _, h := range headers {
		if size += len(h.Key) + len(h.Value) + 2; isOwn(h.Key) {
			return sink.BadHeader(h.Key, "has no small letter, like RocketMQ's own properties")
		} else if !isText(h.Value) || !isText([]byte(h.Key)) {
			return sink.BadHeader(h.Key, "is not plain text, as RocketMQ's properties must be")
		}
	}
	switch {
	case !isText(key):
		return problem.New("the key is not plain text, as RocketMQ's must be").WithFix("take the key from another column")
	case size > maxProperties:
		return sink.HeadersTooLarge(size, maxProperties)
	case valueSize == 0:
		return problem.New("the value is empty, which RocketMQ does not allow").WithFix("give the row a payload, or use the envelope")
	}
	return nil
}

func messageOf(r *sink.Record, queue *primitive.MessageQueue) *primitive.Message {
	properties := make(map[string]string, len(r.Headers)+4)
	for _, h := range r.Headers {
		if len(h.Value) > 0 { // RocketMQ has no empty ones
			properties[h.Key] = string(h.Value)
		}
	}
	m := &primitive.Message{Topic: r.Topic, Body: r.Value, Queue: queue}
	m.WithProperties(properties)
	m.WithProperty(keyProperty, string(r.Key))
	m.WithProperty(primitive.PropertyKeys, properties["event_id"])
	if tags := event.SplitTags(properties["tags"]); len(tags) > 0 {
		m.WithTag(tags[0])
	}
	return m
}

func recordOf(m *primitive.MessageExt) *sink.Record {
	properties := m.GetProperties()
	r := &sink.Record{Topic: m.Topic, Key: []byte(properties[keyProperty]), Value: m.Body}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !isOwn(name) {
			r.Headers = append(r.Headers, sink.Header{Key: name, Value: []byte(properties[name])})
		}
	}
	return r
}
