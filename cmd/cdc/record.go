package main

import (
	"unicode/utf8"

	"github.com/cdc/cdc/sink"
)

// A shownRecord is a record in JSON. Its value is text, since embedding it would change its spacing.
type shownRecord struct {
	Topic       string             `json:"topic"`
	Key         *string            `json:"key"`
	KeyBase64   []byte             `json:"key_base64,omitempty"`
	Headers     map[string]*string `json:"headers"`
	Value       *string            `json:"value"`
	ValueBase64 []byte             `json:"value_base64,omitempty"`
}

func shownRecordOf(r *sink.Record) shownRecord {
	shown := shownRecord{Topic: r.Topic, Headers: map[string]*string{}}
	shown.Key, shown.KeyBase64 = textOrBytes(r.Key)
	shown.Value, shown.ValueBase64 = textOrBytes(r.Value)
	for _, h := range r.Headers {
		shown.Headers[h.Key] = nil
		if h.Value != nil {
			shown.Headers[h.Key] = new(string(h.Value))
		}
	}
	return shown
}

func textOrBytes(data []byte) (*string, []byte) {
	if data == nil || !utf8.Valid(data) {
		return nil, data
	}
	return new(string(data)), nil
}

func orNull(data []byte) string {
	if data == nil {
		return "(null)"
	}
	return string(data)
}
