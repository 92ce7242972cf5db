package moment

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	days      = regexp.MustCompile(`^(\d{1,5})(days?|d)(.*)$`)
	longUnits = strings.NewReplacer(" ", "", "hours", "h", "hour", "h", "minutes", "m", "minute", "m", "min", "m", "seconds", "s", "second", "s", "sec", "s")
)

// ParseDuration reads a positive duration such as 250ms, 1h30m, 7d or "7 days".
func ParseDuration(text string) (d time.Duration, ok bool) {
	text = longUnits.Replace(strings.ToLower(text))
	if match := days.FindStringSubmatch(text); match != nil {
		count, _ := strconv.Atoi(match[1])
		d, text = time.Duration(count)*24*time.Hour, "0s"+match[3]
	}
	rest, err := time.ParseDuration(text)
	return d + rest, err == nil && d+rest > 0
}
