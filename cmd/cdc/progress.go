package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"
)

// A progressBar redraws itself on a terminal, and elsewhere writes a line now and then.
type progressBar struct {
	w         io.Writer
	total     int64
	redraws   bool
	sometimes rate.Sometimes
}

func newProgressBar(w io.Writer, total int64) *progressBar {
	bar := &progressBar{w: w, total: total, redraws: isTerminal(w), sometimes: rate.Sometimes{Interval: 5 * time.Second}}
	if bar.redraws {
		bar.sometimes.Interval = 100 * time.Millisecond
	}
	return bar
}

func (b *progressBar) show(done int64) {
	const width = 30
	b.sometimes.Do(func() {
		filled := strings.Repeat("=", int(min(width, width*done/b.total)))
		line := fmt.Sprintf("[%-*s] %3d%%  %s of %s", width, filled, 100*done/b.total, humanize.Comma(done), humanize.Comma(b.total))
		if b.redraws {
			fmt.Fprint(b.w, "\r", line)
		} else {
			fmt.Fprintln(b.w, line)
		}
	})
}

func (b *progressBar) erase() {
	if b.redraws {
		fmt.Fprint(b.w, "\r\x1b[K")
	}
}
