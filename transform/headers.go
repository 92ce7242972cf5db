package transform

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// maxHeaders bounds the members of a row's header object.
const maxHeaders = 1000

type namedHeader struct {
	name string
	from expr
}

// addHeader adds one of cdc's own headers, if it has a value.
func (e *event) addHeader(name string, value []byte) {
	if len(value) > 0 {
		e.headers = append(e.headers, sink.Header{Key: name, Value: value})
	}
}

func (m *Mapping) addStandardHeaders(e *event) {
	if !m.opts.OmitStandardHeaders {
		e.addHeader("event_id", e.parts[eventID])
		e.addHeader("event_type", e.parts[eventType])
		e.addHeader("row_id", e.rowID)
		e.addHeader("tags", e.parts[tags])
		e.addHeader("traceparent", e.parts[traceparent])
	}
	if m.env.Redelivery {
		e.headers = append(e.headers, Redelivered)
	}
}

// addOwnHeaders adds the user's headers, NULL ones too. None replaces one that
// is there, so a row cannot pass itself off as another event.
func (m *Mapping) addOwnHeaders(e *event) {
	for _, h := range m.headers {
		e.addUnlessAmong(len(e.headers), h.name, e.text(h.from))
	}
	x := m.exprs[headerObject]
	object := bytes.TrimSpace(e.text(x))
	if len(object) == 0 || bytes.Equal(object, jsonNull) {
		return
	}
	if object[0] != '{' || !isJSON(object) {
		e.fail(problem.New("%s does not hold a JSON object", x).WithFix("write an object of headers or NULL there, or correct columns.headers"))
		return
	}
	reserved := len(e.headers)
	for name, member := range gjson.ParseBytes(object).All() {
		if len(e.headers)-reserved == maxHeaders {
			e.fail(problem.New("%s has over %d headers", x, maxHeaders).WithFix("move them into the payload"))
			return
		}
		e.addUnlessAmong(reserved, name.Str, e.spell(x, value{source.JSON, object[member.Index:][:len(member.Raw)]}))
	}
}

// addUnlessAmong adds a header unless one of the first few has its name.
func (e *event) addUnlessAmong(first int, name string, value []byte) {
	if !slices.ContainsFunc(e.headers[:first], func(h sink.Header) bool { return h.Key == name }) {
		e.headers = append(e.headers, sink.Header{Key: name, Value: value})
	}
}

// readTraceparent also finds one among Java properties, which is how a whole trace context is often stored.
func (e *event) readTraceparent(x expr) []byte {
	text := e.text(x)
	if !bytes.ContainsAny(text, "=\n") {
		return text
	}
	for line := range bytes.Lines(text) {
		if parent, ok := bytes.CutPrefix(line, []byte("traceparent=")); ok {
			return bytes.TrimSpace(parent)
		}
	}
	return nil
}
