package console

import (
	"net/http"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/transform"
)

func (b Backend) lastComparison(w http.ResponseWriter, _ *http.Request, source Source) error {
	respond(w, http.StatusOK, b.Schedule.Last(source.Relay.Name))
	return nil
}

func (b Backend) compare(w http.ResponseWriter, r *http.Request, source Source) error {
	respond(w, http.StatusOK, b.Schedule.Compare(r.Context(), source.Compared))
	return nil
}

func (b Backend) trace(w http.ResponseWriter, r *http.Request, source Source) error {
	id := strings.TrimSpace(r.FormValue("id"))
	if id == "" {
		respond(w, http.StatusBadRequest, problem.New("the id is empty").WithFix("give an event's id"))
		return nil
	}
	story := source.Trace(r.Context(), id)
	for _, row := range story.Rows {
		for i, cell := range row.Cells {
			row.Cells[i] = transform.Cell{Column: cell.Column, Value: new(excerpt([]byte(cell.String())))}
		}
	}
	respond(w, http.StatusOK, story)
	return nil
}
