package transform

import (
	"strings"
	"time"

	"github.com/cdc/cdc/source"
)

// Columns returns the indexes of the columns that an event is made from.
func (m *Mapping) Columns() []int { return m.columns }

// PublishedColumn returns the index of the column that marks a row as published, or -1.
func (m *Mapping) PublishedColumn() int { return m.plainColumn(published) }

// IDColumn returns the index of the column that is the event's id, or -1.
func (m *Mapping) IDColumn() int { return m.plainColumn(eventID) }

// TimeColumn returns the index of the column that is the event's time and sorts by it, or -1.
func (m *Mapping) TimeColumn() int {
	if i := m.plainColumn(timestamp); i >= 0 && (m.opts.TimeFormat == "" || m.table.Columns[i].Kind != source.Text) {
		return i
	}
	return -1
}

func (m *Mapping) plainColumn(p part) int {
	if f, ok := m.exprs[p].(*field); ok && f.path == "" {
		return f.index
	}
	return -1
}

// Timed reports whether the table has anything that says when an event happened.
func (m *Mapping) Timed() bool { return m.exprs[timestamp] != nil }

// Time returns the time that the row itself gives for its event, if it gives a valid one.
func (m *Mapping) Time(row *source.Row) (time.Time, bool) {
	e := m.event.begin(row)
	defer e.end()
	if m.Timed() && m.plainColumn(timestamp) < 0 {
		m.readPayload(e)
	}
	t, how, err := m.readTime(e)
	return t, how == ownTime && err == nil
}

// Zone returns the zone of times that have none, or an error that asks for it on behalf of a column.
func (m *Mapping) Zone(column int) (*time.Location, error) {
	if m.zone == nil {
		return nil, m.unknownZone(&field{name: m.table.Columns[column].Name})
	}
	return m.zone, nil
}

// A Binding says, for people, where one part of an event comes from.
type Binding struct {
	Part string `json:"part"`
	From string `json:"from"`
}

// Describe returns a Binding for each key of Columns, each header and each route.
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
	for _, h := range m.headers {
		bindings = append(bindings, Binding{"header " + h.name, h.from.String()})
	}
	if m.when != nil {
		bindings = append(bindings, Binding{"when", m.opts.When})
	}
	bindings = append(bindings, Binding{"topic", m.routes[0].topic.String()})
	for i, r := range m.routes[1:] {
		bindings = append(bindings, Binding{"route", r.describe(m.opts.Routes[i].When)})
	}
	return bindings
}

func (r route) describe(when string) string {
	var words []string
	if r.topic != nil {
		words = append(words, "to "+r.topic.String())
	}
	if len(r.tags) > 0 {
		words = append(words, "tagged "+strings.Join(r.tags, ","))
	}
	if r.when != nil {
		words = append(words, "when "+when)
	}
	return strings.Join(words, " ")
}
