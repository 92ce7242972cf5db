// Package replay sends a selection of the history to a topic, and can go on where it was interrupted.
package replay

import (
	"context"
	"encoding/json"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// version is that of a Plan's JSON, which every later build must read.
const version = 1

// A Plan is a replay and its progress. It is stored with each batch, as a source's checkpoint is.
type Plan struct {
	Version int `json:"version"`
	// Selection is as the user has typed it. The query has the times that it meant, and the offsets at which the count ended.
	Selection string        `json:"selection"`
	Query     history.Query `json:"query"`
	Total     int64         `json:"total"`
	Sent      int64         `json:"sent"`
	Finished  bool          `json:"finished"`
}

// A Replay is the way to one topic, which has one at a time.
type Replay struct {
	History history.History
	Topics  func(source, topic string) bool
	To      string
	// Own is set if a source publishes to the topic too. Then each record is marked as redelivered.
	Own       bool
	PerSecond float64 // 0 for no limit
}

func (r Replay) name() string { return r.To + ".replay" }

// Unfinished returns the plan of a replay that was interrupted, or nil.
func (r Replay) Unfinished(ctx context.Context) (*Plan, error) {
	if err := r.History.Kafka.Settle(ctx, r.name()); err != nil {
		return nil, err
	}
	stored, err := r.History.Kafka.Peek(ctx, r.name())
	if errors.Is(err, sink.ErrCheckpointLost) || stored == nil && err == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p, err := r.decode(stored)
	if err != nil || p.Finished {
		return nil, err
	}
	return p, nil
}

func (r Replay) decode(stored []byte) (*Plan, error) {
	p := new(Plan)
	if err := json.Unmarshal(stored, p); err != nil || p.Version != version {
		return nil, problem.New("the progress of the last replay to %s cannot be read", r.To).WithFix("use the cdc that wrote it, or add --restart")
	}
	return p, nil
}

// Count makes a plan for the events that there are now. So a replay ends, even one into a topic that it reads.
func (r Replay) Count(ctx context.Context, selection string, q history.Query) (*Plan, error) {
	p := &Plan{Version: version, Selection: selection, Query: q}
	p.Query.Before, q.Topics, q.Brief = history.Marks{}, r.Topics, true
	return p, r.History.Find(ctx, q, func(e *history.Event) error {
		p.Total, p.Query.Before[e.Stream()] = p.Total+1, max(p.Query.Before[e.Stream()], e.Offset+1)
		return nil
	})
}

// Send carries a plan out, and tells how many events are durable.
func (r Replay) Send(ctx context.Context, p *Plan, progress func(sent int64)) error {
	session, stored, err := r.History.Kafka.Claim(ctx, r.name())
	if err != nil {
		return err
	}
	defer session.Close()
	if p.Sent > 0 { // the earlier replay may have been running until just now
		selection := p.Selection
		if p, err = r.decode(stored); err != nil || p.Selection != selection {
			return errors.Join(err, problem.New("another replay to %s has begun", r.To).WithFix("let it finish"))
		}
	}
	limit, err := session.Prepare(ctx, r.To)
	if err != nil {
		return err
	}
	group, reading := errgroup.WithContext(ctx)
	full, spent := make(chan *load), make(chan *load, 2)
	spent <- new(load)
	group.Go(func() error {
		defer close(full)
		return (&filler{Replay: r, plan: p, limit: limit, load: new(load), full: full, spent: spent}).run(reading)
	})
	group.Go(func() error {
		for l := range full {
			if err := session.Commit(context.WithoutCancel(ctx), &l.Batch); errors.Is(err, sink.ErrFenced) {
				return problem.New("another replay to %s has taken over", r.To).WithFix("let it finish")
			} else if err != nil {
				return err
			}
			progress(l.sent)
			l.Reset()
			spent <- l
		}
		return nil
	})
	if err = group.Wait(); err == nil && p.Sent < p.Total {
		return problem.New("%d of the %d events were deleted before they could be sent", p.Total-p.Sent, p.Total).WithFix("set archive.url, or replay at a higher rate")
	}
	return err
}
