package transform

import (
	"net/url"
	"strings"
)

var closingBrace = []byte("}")

// A body is a record's value in pieces, so that the payload is copied only into the batch.
// Its head is nil for a tombstone.
type body struct{ head, payload, tail []byte }

// format returns e's value, and adds the headers that belong to the format.
func (m *Mapping) format(e *event) body {
	switch m.opts.Format {
	case formatRaw:
		return m.bare(e)
	case formatStructured:
		return m.structured(e)
	case formatBinary:
		m.cloudAttributes(e, func(_, header string, value []byte) { e.addHeader(header, value) })
		return m.bare(e)
	}
	return m.envelope(e)
}

func (m *Mapping) envelope(e *event) body {
	data := m.payloadAsJSON(e)
	if m.payloadIsBytes() && e.parts[payload] != nil {
		e.addHeader("payload_encoding", []byte(encodingBase64))
	}
	start := len(e.buf)
	e.addMember(`{"event_id":`, eventID)
	e.addMember(`,"event_type":`, eventType)
	e.addMember(`,"schema_version":`, schemaVersion)
	e.addMember(`,"timestamp":`, timestamp)
	e.addMember(`,"source":`, origin)
	e.buf = append(e.buf, `,"payload":`...)
	return body{e.buf[start:], data, closingBrace}
}

func (e *event) addMember(prefix string, p part) {
	e.buf = appendQuoted(append(e.buf, prefix...), e.parts[p])
}

func (m *Mapping) payloadIsBytes() bool {
	return m.opts.PayloadEncoding == encodingBytes || m.opts.PayloadEncoding == encodingBase64
}

// bare returns the payload alone. NULL becomes a tombstone only on request: that deletes its key from a compacted topic.
func (m *Mapping) bare(e *event) body {
	switch {
	case e.tombstone:
		return body{}
	case e.parts[payload] == nil && m.opts.payloadIsJSON():
		return body{head: jsonNull}
	}
	return body{head: orEmpty(e.parts[payload])}
}

// structured returns a CloudEvent in its JSON format.
func (m *Mapping) structured(e *event) body {
	e.addHeader("content-type", structuredType)
	data, start, separator := m.payloadAsJSON(e), len(e.buf), byte('{')
	m.cloudAttributes(e, func(name, _ string, value []byte) {
		if len(value) > 0 {
			e.buf = appendQuoted(append(append(append(e.buf, separator, '"'), name...), `":`...), value)
			separator = ','
		}
	})
	switch {
	case e.parts[payload] == nil:
		data = nil
	case m.payloadIsBytes():
		e.buf = append(e.buf, `,"data_base64":`...)
	default:
		e.buf = append(e.buf, `,"data":`...)
	}
	return body{e.buf[start:], data, closingBrace}
}

var (
	specVersion    = []byte("1.0")
	structuredType = []byte("application/cloudevents+json")
	jsonType       = []byte("application/json")
	textType       = []byte("text/plain; charset=utf-8")
	bytesType      = []byte("application/octet-stream")
)

// cloudAttributes passes each the attributes of e as a CloudEvent, with their names in JSON and as Kafka headers.
func (m *Mapping) cloudAttributes(e *event, each func(name, header string, value []byte)) {
	contentType := jsonType
	if m.payloadIsBytes() {
		contentType = bytesType
	} else if m.opts.PayloadEncoding == encodingText {
		contentType = textType
	}
	each("specversion", "ce_specversion", specVersion)
	each("id", "ce_id", e.parts[eventID])
	each("type", "ce_type", e.parts[eventType])
	each("source", "ce_source", m.lastSource.asURI(e.parts[origin]))
	each("time", "ce_time", e.parts[timestamp])
	each("datacontenttype", "content-type", contentType)
	each("schemaversion", "ce_schemaversion", e.parts[schemaVersion])
	each("tags", "ce_tags", e.parts[tags])
	each("traceparent", "ce_traceparent", e.parts[traceparent])
}

// A sourceURI remembers the last source that it made a URI reference of, as CloudEvents demands.
type sourceURI struct {
	source string
	uri    []byte
}

func (s *sourceURI) asURI(source []byte) []byte {
	if string(source) != s.source {
		s.source = string(source)
		if u, err := url.Parse(s.source); err == nil && u.String() == s.source {
			s.uri = []byte(s.source)
		} else {
			s.uri = []byte(strings.ReplaceAll(url.QueryEscape(s.source), "+", "%20"))
		}
	}
	return s.uri
}
