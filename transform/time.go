package transform

import (
	"errors"
	"time"
	_ "time/tzdata" // time_zone has to work in an image that has no zone files

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A timeOrigin says where an event's time is from.
type timeOrigin int

const (
	commitTime timeOrigin = iota
	ownTime
	badTime
)

func (b *binder) bindTime() {
	m := b.m
	m.parseTime = newTimeReader(m.opts.TimeFormat)
	if m.opts.TimeZone != "" || m.env.ServerZone == "" {
		m.zone, _ = LoadZone(m.opts.TimeZone) // a bad name is among the problems of the options
	}
	if i := m.plainColumn(timestamp); i >= 0 {
		switch kind := m.table.Columns[i].Kind; {
		case kind.IsTime() && m.opts.TimeFormat != "":
			b.report(problem.New("time_format is for numbers and text, and %s holds times", m.exprs[timestamp]).WithFix("remove time_format"))
		case kind == source.WallTime && m.opts.TimeZone == "" && m.zone == nil:
			b.problems = append(b.problems, m.unknownZone(m.exprs[timestamp]))
		}
	}
}

// readTime returns the event's time. An error is no fault of the row, and stops the source.
func (m *Mapping) readTime(e *event) (time.Time, timeOrigin, error) {
	x := m.exprs[timestamp]
	text := e.text(x)
	if text == nil {
		return e.row.Committed, commitTime, nil
	}
	t, zoned, ok := m.parseTime(text)
	if ok && !zoned {
		if m.zone == nil {
			return t, badTime, m.unknownZone(x)
		}
		t = inZone(t, m.zone)
	}
	if !ok || t.Before(firstTime) || !t.Before(endOfTime) {
		e.fail(problem.New("%s holds %.64q, which is not a time in the years 1 to 9999", x, text).
			WithFix("write a time such as 2027-03-15T10:30:00Z there, or NULL for the commit time, or give its spelling as time_format"))
		return t, badTime, nil
	}
	return t, ownTime, nil
}

// A spelledTime remembers the last time that it spelled, which the rows of a transaction or a scan often share.
type spelledTime struct {
	time time.Time
	text []byte
}

// spell returns t as the envelope has it. The text is valid until the next call.
func (s *spelledTime) spell(t time.Time) []byte {
	if s.text == nil || !t.Equal(s.time) {
		s.time, s.text = t, t.UTC().AppendFormat(s.text[:0], time.RFC3339Nano)
	}
	return s.text
}

// The times that RFC 3339 can spell, less the year 0.
var (
	firstTime = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	endOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
)

func (m *Mapping) unknownZone(x expr) *problem.Problem {
	example := m.env.ServerZone
	if checkZone(example) != nil {
		example = "Europe/Paris"
	}
	return problem.New("table %s: %s holds times without a zone, and the server's zone is %s, not UTC",
		m.table, x, m.env.ServerZone).
		WithFix("add the zone in which the application writes them to the table's settings, such as `time_zone: %q` or `time_zone: UTC`", example)
}

// inZone returns the instant at which the zone's clocks show wall, which is
// given as if in UTC. Where a change of the clocks repeats or skips that time,
// it takes the offset from before the change; time.Date promises neither.
func inZone(wall time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return wall
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wall.Add(-24 * time.Hour))
	after := offsetAt(wall.Add(-before))
	if after != before && offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

// LoadZone takes a name from the IANA database, or an offset. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("differs from one machine to the next")
	}
	s := timeScanner{rest: []byte(name)}
	if offset, ok := s.offset(); ok && s.done() {
		return time.FixedZone(name, int(offset.Seconds())), nil
	}
	return time.LoadLocation(name)
}

func checkZone(name string) *problem.Problem {
	if _, err := LoadZone(name); err != nil {
		return problem.New("time_zone %q is not a known time zone", name).
			WithFix(`write a name such as Asia/Shanghai or UTC, with its capitals, or an offset such as "+08:00"`)
	}
	return nil
}
