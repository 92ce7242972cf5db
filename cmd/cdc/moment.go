package main

import (
	"time"

	"github.com/cdc/cdc/internal/moment"
)

const momentUsage = "RFC 3339, a date in UTC, or how long ago, such as 1h or 7d"

// A timeFlag is the value of a flag for a time.
type timeFlag struct {
	time.Time
	typed string
	end   bool // whether a date stands for its end
}

func (m *timeFlag) Set(text string) (err error) {
	m.typed = text
	m.Time, err = moment.Parse(text, time.Now(), m.end)
	return err
}

func (m *timeFlag) String() string { return m.typed }
func (*timeFlag) Type() string     { return "TIME" }
