package transform

import (
	"errors"
	"time"
	_ "time/tzdata" // time_zone has to work in an image that has no zone files

	"github.com/cdc/cdc/internal/problem"
)

// readTime returns the event's time, and whether it is the row's own and not
// that of the commit. An error is no fault of the row, and stops the source.
func (m *Mapping) readTime(e *event) (t time.Time, own bool, err error) {
	x := m.exprs[timestamp]
	text := e.text(x)
	if text == nil {
		return e.row.Committed, false, nil
	}
	t, zoned, ok := parseTime(text)
	if ok && !zoned {
		if m.zone == nil {
			return time.Time{}, false, m.unknownZone()
		}
		t = inZone(t, m.zone)
	}
	if !ok || t.Before(firstTime) || !t.Before(endOfTime) {
		e.fail(problem.New("%s holds %.64q, which is not a time in the years 1 to 9999", x, text).
			WithFix("write a time such as 2027-03-15T10:30:00Z there, or NULL for the commit time"))
	}
	return t, true, nil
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

func (m *Mapping) unknownZone() *problem.Problem {
	example := m.env.ServerZone
	if checkZone(example) != nil {
		example = "Europe/Paris"
	}
	return problem.New("table %s: %s holds times without a zone, and the server's zone is %s, not UTC",
		m.table, m.exprs[timestamp], m.env.ServerZone).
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

// loadZone takes a name from the IANA database, or an offset. The empty name is UTC.
func loadZone(name string) (*time.Location, error) {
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
	if _, err := loadZone(name); err != nil {
		return problem.New("time_zone %q is not a known time zone", name).
			WithFix(`write a name such as Asia/Shanghai or UTC, with its capitals, or an offset such as "+08:00"`)
	}
	return nil
}
