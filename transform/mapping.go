// Package transform turns a row into records, or into a dead letter when the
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
	// Schemas may be nil.
	Schemas Schemas
	// Refuse is that of sink.Rules, and may be nil.
	Refuse func(key []byte, headers []sink.Header, valueSize int) *problem.Problem
	// Redelivery marks records as coming late, and out of their order.
	Redelivery bool
}

// Schemas knows what payloads must look like.
type Schemas interface {
	// Validate returns what is wrong with an event. If it has a schema, it asks for the
	// payload, which is nil if that is not JSON. An error is no fault of the event.
	Validate(eventType, version []byte, payload func() []byte) (violation *problem.Problem, err error)
}

// Topics is where records go. Its methods are those of a sink.Session.
type Topics interface {
	Prepare(topic string) (maxSize int, err error)
	MaxDeadSize() int
}

// A Mapping makes the records of one table layout. It is not safe for concurrent use.
type Mapping struct {
	env     Env
	opts    Options // normalized
	table   *source.Table
	columns []int // of the table, which any setting reads

	exprs     [partCount]expr   // nil for a part that the table does not hold
	defaults  [partCount][]byte // for a part that is not there, or NULL
	zone      *time.Location    // of times that have none; nil when nobody knows it
	parseTime timeReader
	idPrefix  []byte // what every derived id's hash begins with

	when    condition // nil for every row
	routes  []route
	headers []namedHeader
	topics  map[string]*topic

	event      event // reused for each row
	lastTime   spelledTime
	lastSource sourceURI
}

// Append adds to b a record for each of the row's topics, or one dead letter, or
// nothing for a row that is filtered out. If it returns an error it has added
// nothing, and the source must not go past the row. The position at is spelled
// only for a row that is at fault.
func (m *Mapping) Append(b *sink.Batch, row *source.Row, at fmt.Stringer) error {
	e := m.event.begin(row)
	defer e.end()
	if err := m.read(e); err != nil || m.filtersOut(e) {
		return err
	}
	if size := sizeOf(row); size > MaxRowSize {
		return m.passOver(b, e, size, at)
	}
	if err := m.addRecords(b, e); err != nil || e.fault == nil {
		return err
	}
	if m.opts.OnInvalid == StopOnInvalid {
		return problem.New("table %s has an invalid row at %v%s: %s", m.table, at, e.idInBrackets(), e.fault.Cause).
			WithFix("%s. To go past this row, set `on_invalid: %s` for a while", e.fault.Fix, DeadLetterInvalid)
	}
	return m.addDeadLetter(b, e, at, MaxRowSize)
}

// filtersOut is false when the condition needed something that is at fault: such a row must not vanish.
func (m *Mapping) filtersOut(e *event) bool {
	e.doubtful = false
	return m.when != nil && !m.when(e) && !e.doubtful
}

// addRecords adds all of e's records, or leaves e at fault and adds none.
func (m *Mapping) addRecords(b *sink.Batch, e *event) error {
	if err := m.validate(e); err != nil || e.fault != nil {
		return err
	}
	m.route(e)
	m.addStandardHeaders(e)
	value := m.format(e)
	m.addOwnHeaders(e)
	record := sink.Record{Key: e.parts[key], Value: value.head, Headers: e.headers}
	if m.env.Refuse != nil && e.fault == nil {
		if reason := m.env.Refuse(record.Key, record.Headers, len(value.head)+len(value.payload)+len(value.tail)); reason != nil {
			e.fail(reason)
		}
	}
	if err := m.prepareTopics(e, record.Size()+len(value.payload)+len(value.tail)); err != nil || e.fault != nil {
		return err
	}
	for _, d := range e.destinations {
		record.Topic = d.topic.name
		b.Add(&record, value.payload, value.tail)
	}
	return nil
}

// appendQuoted appends text, which the caller knows to be UTF-8, as a JSON string.
func appendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for invalid UTF-8
	return dst
}
