package console

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cdc/cdc/internal/cluster"
	"github.com/cdc/cdc/internal/problem"
)

// An overview asks about the cluster at most once a second, however many are watching.
type overview struct {
	Backend
	mu    sync.Mutex
	asked time.Time
	last  report
}

type report struct {
	cluster.Status
	Instance string `json:"instance"`
	Version  string `json:"version"`
	// Problem is why it has only this instance's sources.
	Problem *problem.Problem `json:"problem,omitempty"`
}

func (o *overview) serve(w http.ResponseWriter, r *http.Request) {
	respond(w, http.StatusOK, o.report(context.WithoutCancel(r.Context())))
}

func (o *overview) report(ctx context.Context) report {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.asked) < time.Second {
		return o.last
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	status, err := o.Cluster.Describe(ctx, slices.Collect(maps.Keys(o.Sources)))
	o.last, o.asked = report{Status: status, Instance: o.Instance, Version: o.Version}, time.Now()
	if err != nil {
		o.last.Problem = problem.Passing("nothing is known of the other instances").WithFix("run `cdc status`, which says why")
	}
	for _, own := range o.Service.Statuses() {
		// What it knows itself is fresher.
		if i := slices.IndexFunc(status.Sources, func(s cluster.Source) bool { return s.Source == own.Source }); err != nil || own.Owned {
			status.Sources[i] = cluster.Source{Status: own, Reported: o.asked}
			if own.Owned {
				status.Sources[i].Owner = o.Instance
			}
		}
	}
	return o.last
}
