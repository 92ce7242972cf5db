package console

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/moment"
	"github.com/cdc/cdc/internal/problem"
	sdk "github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/transform"
)

// maxFound is how many events the page gets. `cdc find` is for more.
const maxFound = 200

type found struct {
	ID      string       `json:"id"`
	Type    string       `json:"type"`
	Key     string       `json:"key"`
	Time    time.Time    `json:"time"`
	Tier    history.Tier `json:"tier"`
	Payload string       `json:"payload"`
}

// queryOf reads the parameters that are named as the flags of `cdc find`, and after.
func queryOf(r *http.Request, source Source) (q history.Query, err error) {
	q = history.Query{ID: strings.TrimSpace(r.FormValue("id")), Types: sdk.SplitTags(r.FormValue("type")), Topics: source.EventTopics}
	if key := r.FormValue("key"); key != "" {
		q.Key = &key
	}
	if text := r.FormValue("since"); text != "" {
		q.Since, err = moment.Parse(text, time.Now(), false)
	}
	if text := r.FormValue("until"); text != "" && err == nil {
		q.Until, err = moment.Parse(text, time.Now(), true)
	}
	if text := r.FormValue("after"); text != "" && err == nil {
		if data, err := base64.RawURLEncoding.DecodeString(text); err != nil || json.Unmarshal(data, &q.After) != nil {
			return q, problem.New("after is not a position").WithFix("give one that an earlier answer had")
		}
	}
	return q, err
}

func (b Backend) search(w http.ResponseWriter, r *http.Request, source Source) error {
	q, err := queryOf(r, source)
	if err != nil {
		respond(w, http.StatusBadRequest, problem.List(err)[0])
		return nil
	}
	events, errFull := []found{}, errors.New("the page is full")
	err = source.History.Find(r.Context(), q, func(e *history.Event) error {
		if len(events) == maxFound {
			return errFull
		}
		events = append(events, found{excerpt(e.ID), excerpt(e.Type), excerpt(e.Key), e.Time.UTC(), e.Tier, excerpt(transform.PartsOf(&e.Record).Payload)})
		return nil
	})
	answer := map[string]any{"events": events, "more": errors.Is(err, errFull)}
	if !errors.Is(err, errFull) {
		answer["problems"] = problem.List(err)
	}
	respond(w, http.StatusOK, answer)
	return nil
}
