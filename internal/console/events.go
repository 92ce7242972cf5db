package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

const (
	eventsPerSecond = 20      // more than anyone can read; the rest are left out
	maxShown        = 8 << 10 // bytes of one value
)

// An update is one line of the stream of events.
type update struct {
	Event   *event           `json:"event,omitempty"` // nil when the stream has begun
	Problem *problem.Problem `json:"problem,omitempty"`
}

type event struct {
	Seen    time.Time         `json:"seen"`
	Topic   string            `json:"topic"`
	Key     string            `json:"key"`
	Headers map[string]string `json:"headers"`
	Value   string            `json:"value"`
}

// streamEvents reads the topics, and so shows what a consumer gets, whichever instance owns the source.
func (b Backend) streamEvents(w http.ResponseWriter, r *http.Request, source Source) error {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no") // for a proxy
	updates := make(chan update, eventsPerSecond)
	offer := func(u update) {
		select {
		case updates <- u:
		default: // a slow browser holds nothing up
		}
	}
	go func() {
		defer close(updates)
		sample := rate.NewLimiter(eventsPerSecond, eventsPerSecond)
		tail := sink.Tail{Wants: source.PublishesTo, Following: func([]string) { offer(update{}) }}
		err := b.Store.Follow(r.Context(), tail, func(record *sink.Record) error {
			if sample.Allow() {
				offer(update{Event: eventOf(record)})
			}
			return nil
		})
		offer(update{Problem: problem.List(err)[0]})
	}()
	for u := range updates {
		if json.NewEncoder(w).Encode(u) != nil || http.NewResponseController(w).Flush() != nil {
			break
		}
	}
	return nil
}

func eventOf(r *sink.Record) *event {
	e := &event{Seen: time.Now(), Topic: r.Topic, Key: excerpt(r.Key), Headers: map[string]string{}, Value: excerpt(r.Value)}
	for _, h := range r.Headers {
		e.Headers[h.Key] = excerpt(h.Value)
	}
	return e
}

// excerpt spells the start of a value.
func excerpt(data []byte) string {
	text := string(data[:min(len(data), maxShown)])
	switch {
	case data == nil:
		return "(null)"
	case !utf8.Valid(data):
		text = fmt.Sprintf("0x%x", text)
	}
	if len(data) > maxShown {
		text += fmt.Sprintf("… (%d bytes in all)", len(data))
	}
	return text
}
