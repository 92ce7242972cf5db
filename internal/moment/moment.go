// Package moment reads times and durations as people type them.
package moment

import (
	"strings"
	"time"

	"github.com/cdc/cdc/internal/problem"
)

// Parse reads a time that a user has typed: RFC 3339, a date, or a duration before now. Without
// a zone it is UTC. For an end, a date stands for the moment at which that day is over.
func Parse(text string, now time.Time, end bool) (time.Time, error) {
	text = strings.TrimSpace(text)
	if d, ok := ParseDuration(strings.TrimSuffix(text, " ago")); ok {
		return now.Add(-d), nil
	}
	spelled := strings.Replace(strings.ToUpper(strings.ReplaceAll(text, "/", "-")), " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", ""} {
			if t, err := time.Parse("2006-1-2"+clock+zone, spelled); err == nil {
				return t.UTC(), nil
			}
		}
	}
	day, err := time.Parse("2006-1-2", spelled)
	if err != nil {
		return day, problem.New("%.64q is not a time", text).
			WithFix("write one such as 2027-03-15T10:30:00Z, a date with the year first such as 2027-03-15, or how long ago, such as 90m, 24h or 7d")
	}
	if end {
		day = day.AddDate(0, 0, 1)
	}
	return day, nil
}
