package transform

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

var jsonNull = []byte("null")

// markPayload prepares a field that may hold the payload. If the last one
// finds nothing, taking that for NULL would publish an event without its content.
func (m *Mapping) markPayload(f *field, last bool) {
	f.needed = last && m.opts.Tombstones == noTombstones
	switch m.opts.PayloadEncoding {
	case encodingJSON:
		f.wantJSON = true
	case encodingText, encodingBytes:
		f.unquote = f.path != ""
	default:
		f.unquote = f.path != "" || f.kind == source.JSON
	}
}

// readPayload leaves the payload decoded in e. It is nil for NULL.
func (m *Mapping) readPayload(e *event) {
	x := m.exprs[payload]
	if e.tombstone = m.isTombstone(e); e.tombstone {
		return
	}
	v := x.eval(e)
	switch encoding := m.opts.PayloadEncoding; {
	case v.data == nil, v.kind == source.JSON && len(v.data) == 0: // MySQL's way to store a NULL that was forced on it
		return
	case encoding == encodingBase64 || encoding == encodingBase64JSON:
		if v = (value{source.Binary, e.decodeBase64(x, v.data)}); v.data == nil {
			return
		}
	case encoding == encodingText && !utf8.Valid(v.data):
		e.failUTF8(x)
		return
	}
	if m.opts.payloadIsJSON() && v.kind != source.JSON && !isJSON(v.data) {
		e.failPayload(x)
		return
	}
	e.parts[payload] = v.data
}

func (e *event) failPayload(x expr) {
	e.fail(problem.New("%s does not hold JSON", x).
		WithFix("write one JSON value there, in UTF-8 and nested at most 10,000 deep, or set another payload_encoding"))
}

// isTombstone looks at what the row holds, before any template or encoding has had its way.
func (m *Mapping) isTombstone(e *event) bool {
	if m.opts.Tombstones == noTombstones {
		return false
	}
	found := false
	for f := range fieldsOf(m.exprs[payload]) {
		plain := field{name: f.name, index: f.index, kind: f.kind, path: f.path, steps: f.steps}
		data := plain.eval(e).data
		isNull := data == nil || f.path != "" && bytes.Equal(data, jsonNull)
		// Bytes that spell a blank are still a message, as Protobuf's can be.
		isBlank := len(data) == 0 || f.kind != source.Binary && len(bytes.TrimSpace(data)) == 0
		if found = true; !isNull && (!isBlank || m.opts.Tombstones == tombstoneIfNull) {
			return false
		}
	}
	return found
}

// decodeBase64 takes the standard alphabet, with or without padding and line breaks.
func (e *event) decodeBase64(x expr, text []byte) []byte {
	start := len(e.buf)
	decoded, err := base64.RawStdEncoding.AppendDecode(e.buf, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		e.fail(problem.New("%s does not hold base64", x).WithFix("write base64 there, or set another payload_encoding"))
		return nil
	}
	e.buf = decoded
	return e.buf[start:]
}

// payloadAsJSON returns the payload as it goes into a JSON document.
func (m *Mapping) payloadAsJSON(e *event) []byte {
	data, start := e.parts[payload], len(e.buf)
	switch {
	case data == nil:
		return jsonNull
	case m.opts.payloadIsJSON():
		return data
	case m.opts.PayloadEncoding == encodingText:
		e.buf = appendQuoted(e.buf, data)
	default:
		e.buf = append(base64.StdEncoding.AppendEncode(append(e.buf, '"'), data), '"')
	}
	return e.buf[start:]
}

// validate holds the payload against its schema. An error is no fault of the row.
func (m *Mapping) validate(e *event) error {
	if m.env.Schemas == nil || e.fault != nil || e.tombstone {
		return nil
	}
	violation, err := m.env.Schemas.Validate(e.parts[eventType], e.parts[schemaVersion], func() []byte {
		switch data := e.parts[payload]; {
		case data == nil:
			return jsonNull
		case m.opts.payloadIsJSON() || isJSON(data):
			return data
		}
		return nil
	})
	if violation != nil {
		e.fail(violation)
	}
	return err
}
