package console

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// A historyLine is one event, and the position from which a later request can go on.
type historyLine struct {
	Position string            `json:"position"`
	Time     time.Time         `json:"time"`
	Key      []byte            `json:"key"`
	Value    []byte            `json:"value"`
	Headers  map[string]string `json:"headers"`
}

// streamHistory serves sdk/eventsource, and so is a stable API. Its last line tells the end from a cut.
func (b Backend) streamHistory(w http.ResponseWriter, r *http.Request, source Source) error {
	q, err := queryOf(r, source)
	if err != nil {
		respond(w, http.StatusBadRequest, problem.List(err)[0])
		return nil
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	out, at := bufio.NewWriterSize(w, 64<<10), q.After.Clone()
	lines, headers := json.NewEncoder(out), map[string]string{}
	err = source.History.Find(r.Context(), q, func(e *history.Event) error {
		at.Pass(e)
		position, _ := json.Marshal(at) // nothing in it can fail
		clear(headers)
		for _, h := range e.Headers {
			headers[h.Key] = string(e.Header(h.Key))
		}
		return lines.Encode(historyLine{base64.RawURLEncoding.EncodeToString(position), e.Time.UTC(), e.Key, e.Value, headers})
	})
	if err != nil {
		_ = lines.Encode(map[string]any{"problem": problem.List(err)[0]}) // nobody is left to tell
	} else {
		_ = lines.Encode(map[string]bool{"end": true})
	}
	_ = out.Flush()
	return nil
}
