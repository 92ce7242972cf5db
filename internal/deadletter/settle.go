package deadletter

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink"
)

// A Verdict is what has become of a letter.
type Verdict string

// The verdicts. Only an invalid letter stays.
const (
	Published Verdict = "published"
	Filtered  Verdict = "filtered out"
	Repeat    Verdict = "a repeat" // of a letter that has just been settled
	Invalid   Verdict = "still invalid"
	Discarded Verdict = "discarded"
)

// A Result is a verdict that is durable.
type Result struct {
	Source  string           `json:"source,omitempty"`
	Group   string           `json:"group,omitempty"`
	ID      string           `json:"id"`
	Verdict Verdict          `json:"verdict"`
	Topics  []string         `json:"topics,omitempty"`
	Reason  *problem.Problem `json:"reason,omitempty"`
}

// A judge decides about a letter, and adds what is to be published to a batch.
type judge func(Letter, *sink.Batch) (Result, error)

// Discard settles the letters at the chosen places without publishing them.
func (q Queue) Discard(ctx context.Context, chosen map[int64]bool, report func(Result)) error {
	session, err := q.Store.Redeliver(ctx, q.log())
	if err != nil {
		return err
	}
	defer session.Close()
	return q.settle(ctx, session, chosen, report, func(Letter, *sink.Batch) (Result, error) { return Result{Verdict: Discarded}, nil })
}

// Retry puts the chosen letters through the relay's configuration, or gives them back to their group.
// With transactions, publishing a letter and settling it happen together.
func (q Queue) Retry(ctx context.Context, r *relay.Relay, chosen map[int64]bool, report func(Result)) error {
	session, err := q.Store.Redeliver(ctx, q.log()) // first, so that another retry cannot settle what this one reads
	if err != nil {
		return err
	}
	defer session.Close()
	if q.Group != "" {
		return q.settle(ctx, session, chosen, report, giveBack(ctx, session))
	}
	mapper, err := r.NewMapper(ctx, session)
	if err != nil {
		return err
	}
	defer mapper.Close()

	done := map[[sha256.Size]byte]bool{}
	return q.settle(ctx, session, chosen, report, func(l Letter, batch *sink.Batch) (Result, error) {
		whole, _ := json.Marshal([]any{l.Table, l.Position, l.Row}) // it came from JSON
		digest := sha256.Sum256(whole)
		if done[digest] {
			return Result{Verdict: Repeat}, nil
		}
		result, err := redeliver(l, mapper, batch)
		if result.Verdict != Invalid {
			done[digest] = true
		}
		return result, err
	})
}

func redeliver(l Letter, mapper *relay.Mapper, batch *sink.Batch) (Result, error) {
	if l.Row == nil {
		return Result{Verdict: Invalid, Reason: &l.Reason}, nil
	}
	row, err := l.AsRow()
	if err != nil {
		return Result{Verdict: Invalid, Reason: problem.List(err)[0]}, nil
	}
	outcome, err := mapper.Map(row)
	if outcome.Invalid != nil {
		return Result{Verdict: Invalid, Reason: outcome.Invalid}, err
	}
	result := Result{Verdict: Filtered}
	for _, record := range outcome.Records {
		batch.Add(&record)
		result.Verdict, result.Topics = Published, append(result.Topics, record.Topic)
	}
	return result, err
}

// A batch is committed at either limit. Letters that stay add only results.
const (
	batchSize  = 2 << 20
	maxResults = 10_000
)

func (q Queue) settle(ctx context.Context, session sink.Session, chosen map[int64]bool, report func(Result), decide judge) error {
	var batch sink.Batch
	var results []Result
	commit := func() error {
		if batch.Size() > 0 {
			if err := session.Commit(ctx, &batch); err != nil {
				return err
			}
		}
		for _, result := range results {
			report(result)
		}
		batch.Reset()
		results = nil
		return nil
	}
	var keepFrom int64 // nothing before it is needed any more
	kept := false
	err := q.Each(ctx, func(l Letter) error {
		result := Result{Verdict: Invalid}
		if chosen[l.Place] {
			var err error
			if result, err = decide(l, &batch); err != nil {
				return err
			}
			result.Source, result.Group, result.ID = q.Source, q.Group, l.ID
			results = append(results, result)
		}
		if kept = kept || result.Verdict == Invalid; !kept {
			keepFrom = l.end
		}
		if result.Verdict != Invalid {
			batch.AddDead(l.settlement())
		}
		if batch.Size() < batchSize && len(results) < maxResults {
			return nil
		}
		return commit()
	})
	if err == nil {
		err = commit()
	}
	if err != nil || keepFrom == 0 {
		return err
	}
	return q.Store.TrimDead(ctx, q.log(), keepFrom)
}
