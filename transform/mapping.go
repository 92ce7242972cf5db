// Package transform turns a row into a record, or into a dead letter when the
// row is at fault. It does no I/O, and nothing else makes records, so a row
// gives the same bytes however it was read.
package transform

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// Env is what a Mapping needs to know beyond its table.
type Env struct {
	Source string // the source's name
	// ServerZone names the database server's default time zone, or is empty when that is UTC.
	ServerZone string
	// Topics is used by Append alone, and may be nil if that is never called.
	Topics Topics
	// Pass lists the digests of rows above MaxRowSize that are to be passed over.
	Pass []string
}

// Topics is where records go. Its methods are those of a sink.Session.
type Topics interface {
	Prepare(topic string) (maxSize int, err error)
	MaxDeadSize() int
}

// A Mapping makes the records of one table layout. It is not safe for concurrent use.
type Mapping struct {
	env   Env
	table *source.Table

	exprs    [partCount]expr   // nil for a part that the table does not hold
	defaults [partCount][]byte // for a part that is not there, or NULL
	zone     *time.Location    // of times that have none; nil when nobody knows it
	idPrefix []byte            // what every derived id's hash begins with

	topic      expr
	fixedTopic string // empty when the topic depends on the row
	topics     map[string]*topic

	event    event // reused for each row
	lastTime spelledTime
}

// Append adds one record or one dead letter to b. If it returns an error it
// has added nothing, and the source must not go past the row. The position at
// is spelled only for a dead letter.
func (m *Mapping) Append(b *sink.Batch, row *source.Row, at fmt.Stringer) error {
	e := m.event.begin(row)
	defer e.end()
	if size := sizeOf(row); size > MaxRowSize {
		return m.passOver(b, e, size, at)
	}
	if err := m.read(e); err != nil {
		return err
	}
	t, err := m.topicOf(e)
	if err != nil {
		return err
	}
	if e.fault == nil {
		e.addRecord(b, t)
	}
	if e.fault != nil {
		return m.addDeadLetter(b, e, at, MaxRowSize)
	}
	return nil
}

// addRecord adds e's record to b, unless it is too large for the topic.
func (e *event) addRecord(b *sink.Batch, t *topic) {
	e.addHeader("event_id", e.parts[eventID])
	e.addHeader("event_type", e.parts[eventType])
	e.addHeader("row_id", e.rowID)
	e.addHeader("tags", e.parts[tags])
	e.addHeader("traceparent", e.parts[traceparent])

	start := len(e.buf)
	e.addMember(`{"event_id":`, eventID)
	e.addMember(`,"event_type":`, eventType)
	e.addMember(`,"schema_version":`, schemaVersion)
	e.addMember(`,"timestamp":`, timestamp)
	e.addMember(`,"source":`, origin)
	e.buf = append(e.buf, `,"payload":`...)
	record := sink.Record{Topic: t.name, Key: e.parts[key], Value: e.buf[start:], Headers: e.headers}

	// The size is judged first, so that a huge payload is not copied in vain.
	if size := record.Size() + len(e.parts[payload]) + len("}"); size > t.maxSize {
		e.fail(problem.New("the record takes %d bytes, and topic %s accepts %d", size, t.name, t.maxSize).
			WithFix("raise the topic's max.message.bytes and restart cdc, or write smaller events"))
		return
	}
	b.Add(&record, e.parts[payload], []byte("}"))
}

func (e *event) addHeader(name string, value []byte) {
	if len(value) > 0 {
		e.headers = append(e.headers, sink.Header{Key: name, Value: value})
	}
}

func (e *event) addMember(prefix string, p part) {
	e.buf = appendQuoted(append(e.buf, prefix...), e.parts[p])
}

// appendQuoted appends text, which the caller knows to be UTF-8, as a JSON string.
func appendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for invalid UTF-8
	return dst
}

// FixedTopic returns the topic of every record, unless that depends on the row.
func (m *Mapping) FixedTopic() (string, bool) { return m.fixedTopic, m.fixedTopic != "" }

// PublishedColumn returns the index of the column that marks a row as published, or -1.
func (m *Mapping) PublishedColumn() int { return m.plainColumn(published) }

// IDColumn returns the index of the column that is the event's id, or -1.
func (m *Mapping) IDColumn() int { return m.plainColumn(eventID) }

// TimeColumn returns the index of the column that is the event's time, or -1.
func (m *Mapping) TimeColumn() int { return m.plainColumn(timestamp) }

func (m *Mapping) plainColumn(p part) int {
	if f, ok := m.exprs[p].(*field); ok && f.path == "" {
		return f.index
	}
	return -1
}

// Time returns the time that the row itself gives for its event, if it gives a valid one.
func (m *Mapping) Time(row *source.Row) (time.Time, bool) {
	e := m.event.begin(row)
	defer e.end()
	t, own, err := m.readTime(e)
	return t, own && err == nil && e.fault == nil
}

// A Binding says, for people, where one part of an event comes from.
type Binding struct {
	Part string `json:"part"`
	From string `json:"from"`
}

// Describe returns a Binding for each key of Columns, and one for the topic.
func (m *Mapping) Describe() []Binding {
	var bindings []Binding
	for p := range partCount {
		from := "none"
		switch {
		case m.exprs[p] != nil:
			from = m.exprs[p].String()
		case m.defaults[p] != nil:
			from = literal(m.defaults[p]).String()
		case p == timestamp:
			from = "the commit time"
		}
		bindings = append(bindings, Binding{p.String(), from})
	}
	return append(bindings, Binding{"topic", m.topic.String()})
}
