package transform

import (
	"strings"
	"time"

	"github.com/cdc/cdc/internal/decimal"
	"github.com/cdc/cdc/internal/problem"
)

// A timeReader reads a time. One that is not zoned is returned as if it were in UTC.
type timeReader func(text []byte) (t time.Time, zoned, ok bool)

// epochUnits gives each unit's power of ten, in seconds.
var epochUnits = map[string]int{"epoch_s": 0, "epoch_ms": -3, "epoch_us": -6, "epoch_ns": -9}

func newTimeReader(format string) timeReader {
	if power, ok := epochUnits[strings.ToLower(format)]; ok {
		return func(text []byte) (time.Time, bool, bool) {
			t, ok := parseEpoch(text, power)
			return t, true, ok
		}
	}
	if format == "" {
		return parseAnyTime
	}
	zoned := sampleTime(time.UTC).Format(format) != sampleTime(time.FixedZone("", 3600)).Format(format)
	return func(text []byte) (time.Time, bool, bool) {
		t, err := time.Parse(format, string(text))
		return t, zoned, err == nil
	}
}

// parseAnyTime takes a number in the one unit, if any, that puts it between the
// years 2000 and 2200. Any other number may be no time at all, as 20270315103000 is.
func parseAnyTime(text []byte) (t time.Time, zoned, ok bool) {
	if t, zoned, ok = parseTime(text); ok {
		return t, zoned, true
	}
	for _, power := range [...]int{-3, 0, -6, -9} {
		if t, ok = parseEpoch(text, power); ok && t.Year() >= 2000 && t.Year() < 2200 {
			return t, true, true
		}
	}
	return t, false, false
}

func parseEpoch(text []byte, power int) (time.Time, bool) {
	n, isNumber := decimal.Parse(text)
	seconds, nanoseconds, fits := n.Split(power)
	return time.Unix(seconds, nanoseconds).UTC(), isNumber && fits
}

func sampleTime(zone *time.Location) time.Time { return time.Date(2027, 11, 23, 19, 48, 0, 0, zone) }

func checkTimeFormat(format string) *problem.Problem {
	if _, isEpoch := epochUnits[strings.ToLower(format)]; isEpoch || format == "" {
		return nil
	}
	if strings.Contains(format, "MST") {
		return problem.New("time_format has a zone's abbreviation, which can mean several zones").
			WithFix("write the abbreviation itself, such as GMT, and set time_zone")
	}
	sample := sampleTime(time.UTC)
	if again, err := time.Parse(format, sample.Format(format)); err != nil || !again.Equal(sample) && !again.Equal(sample.Truncate(24*time.Hour)) {
		return problem.New("time_format %.64q does not spell a whole date or time", format).
			WithFix(`write epoch_s, epoch_ms, epoch_us or epoch_ns, or show how the table spells 2 January 2006 at 15:04:05 -0700, as in "02/01/2006 15:04:05"`)
	}
	return nil
}
