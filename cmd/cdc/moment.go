package main

import (
	"time"

	"github.com/cdc/cdc/internal/config"
)

const momentUsage = "RFC 3339, a date in UTC, or how long ago, such as 1h or 7d"

// A moment is the value of a flag for a time.
type moment struct {
	time.Time
	typed string
	end   bool // whether a date stands for its end
}

func (m *moment) Set(text string) (err error) {
	m.typed = text
	m.Time, err = config.ParseMoment(text, time.Now(), m.end)
	return err
}

func (m *moment) String() string { return m.typed }
func (*moment) Type() string     { return "TIME" }
