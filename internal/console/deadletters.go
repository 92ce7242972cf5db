package console

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/problem"
)

// maxLetters is how many of the oldest the page gets. `cdc dlq` is for more.
const maxLetters = 100

type letter struct {
	ID        string          `json:"id"`
	Place     int64           `json:"place"`
	Table     string          `json:"table"`
	Committed time.Time       `json:"committed"`
	Reason    problem.Problem `json:"reason"`
	Row       [][2]string     `json:"row"` // names and values
}

func (source Source) queue() deadletter.Queue {
	return deadletter.Queue{Source: source.Relay.Name, Store: source.Letters}
}

func (b Backend) listLetters(w http.ResponseWriter, r *http.Request, source Source) error {
	letters, total := []letter{}, 0
	fits := func(string) bool {
		total++
		return total <= maxLetters
	}
	err := source.queue().Some(r.Context(), fits, func(l deadletter.Letter) error {
		letters = append(letters, letterOf(l))
		return nil
	})
	if err == nil {
		respond(w, http.StatusOK, map[string]any{"total": total, "letters": letters})
	}
	return err
}

func letterOf(l deadletter.Letter) letter {
	shown := letter{l.ID, l.Place, l.Table, l.Committed, l.Reason, [][2]string{}}
	for _, cell := range l.Row {
		shown.Row = append(shown.Row, [2]string{cell.Column, excerpt([]byte(cell.String()))})
	}
	return shown
}

func (b Backend) retryLetters(w http.ResponseWriter, r *http.Request, source Source) error {
	var places []int64
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&places); err != nil {
		respond(w, http.StatusBadRequest, problem.New("the body is not a short JSON array of places").WithFix("send those that the list of dead letters gives"))
		return nil
	}
	chosen, results := map[int64]bool{}, []deadletter.Result{}
	for _, place := range places {
		chosen[place] = true
	}
	err := source.queue().Retry(r.Context(), source.Relay, chosen, func(result deadletter.Result) { results = append(results, result) })
	if err == nil {
		respond(w, http.StatusOK, results)
	}
	return err
}
