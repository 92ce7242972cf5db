package transform

import (
	"unicode/utf8"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// An event is what has been read from one row so far. Reading goes on after a
// fault, so that a dead letter can still carry the id and the type.
type event struct {
	row     *source.Row
	parts   [partCount][]byte // as they are published; nil for one that is absent or at fault
	rowID   []byte            // the integer that the id was derived from, if it was
	fault   *problem.Problem  // the first reason for a dead letter
	checked int               // the column last found to hold JSON, or -1

	tombstone    bool
	doubtful     bool // set whenever something at fault is looked at
	destinations []destination

	// buf is only appended to until end, so slices of it stay valid. It is
	// never nil, so that empty text differs from NULL.
	buf     []byte
	headers []sink.Header
	work    [2][]byte // for filters
}

// maxKeptBuffer keeps one large row from holding its memory for ever.
const maxKeptBuffer = 1 << 20

func (e *event) begin(row *source.Row) *event {
	e.row, e.checked = row, -1
	if e.buf == nil {
		e.buf = []byte{}
	}
	return e
}

// end lets go of the row, which was only borrowed.
func (e *event) end() {
	if cap(e.buf) > maxKeptBuffer {
		e.buf = nil
	}
	if cap(e.work[0])+cap(e.work[1]) > maxKeptBuffer {
		e.work = [2][]byte{}
	}
	clear(e.headers)
	clear(e.destinations)
	*e = event{buf: e.buf[:0], headers: e.headers[:0], destinations: e.destinations[:0], work: e.work}
}

func (e *event) fail(p *problem.Problem) {
	if e.doubtful = true; e.fault == nil {
		e.fault = p
	}
}

func (e *event) idInBrackets() string {
	if id := label(e.parts[eventID]); id != nil {
		return " (event " + string(id) + ")"
	}
	return ""
}

func (e *event) failUTF8(x expr) {
	e.fail(problem.New("%s does not hold valid UTF-8", x).WithFix("write UTF-8 text there"))
}

// read fills in e's parts. An error is no fault of the row, and stops the source.
func (m *Mapping) read(e *event) error {
	m.readPayload(e) // first, as paths lead into it
	t, how, err := m.readTime(e)
	if err != nil {
		return err
	}
	if how != badTime {
		e.parts[timestamp] = m.lastTime.spell(t)
	}
	m.readID(e, how == ownTime)
	for _, p := range [...]part{eventType, schemaVersion, origin} {
		e.parts[p] = m.member(e, p, e.text(m.exprs[p]))
	}
	if e.parts[key] = e.text(m.exprs[key]); e.parts[key] == nil {
		e.parts[key] = m.defaults[key]
	}
	e.parts[tags] = e.readTags(m.exprs[tags])
	e.parts[traceparent] = e.readTraceparent(m.exprs[traceparent])
	return nil
}

// member returns what the envelope says for p, given the text that the row has for it.
func (m *Mapping) member(e *event, p part, text []byte) []byte {
	switch {
	case len(text) == 0 && m.defaults[p] != nil:
		return m.defaults[p]
	case len(text) == 0:
		e.fail(problem.New("the %s is missing: %s is NULL or empty", p, m.exprs[p]).
			WithFix("give it a value in every row, or set columns.%s to what always has one", p))
		return nil
	case !utf8.Valid(text):
		e.failUTF8(m.exprs[p])
		return nil
	}
	return text
}
