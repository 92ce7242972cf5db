package deadletter

import (
	"context"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// OfGroup returns the queue of a consumer group.
func OfGroup(group string, store sink.DeadLetters) Queue { return Queue{Group: group, Store: store} }

// log returns the name under which the store knows the queue.
func (q Queue) log() string {
	if q.Group == "" {
		return q.Source
	}
	return q.Group + strings.TrimSuffix(event.DeadLetterSuffix, ".dead-letters")
}

var groupHeaders = []string{event.DeadLetterHeader, event.DeadIDHeader, event.DeadReasonHeader, event.DeadPositionHeader}

// groupLetter shows a record as a source's letter shows a row.
func (q Queue) groupLetter(place int64, r *sink.Record) Letter {
	parts, position := transform.PartsOf(r), string(r.Header(event.DeadPositionHeader))
	l := Letter{ID: string(r.Header(event.DeadIDHeader)), Group: q.Group, Place: place, end: place + 1, DeadLetter: &transform.DeadLetter{
		Version: 1, Position: position, Reason: problem.Problem{
			Cause: string(r.Header(event.DeadReasonHeader)), Fix: "correct the consumer, and run `cdc dlq retry`",
		},
	}}
	if l.EventID = l.ID; l.ID == "" {
		l.ID = position
	}
	_ = l.Committed.UnmarshalText(parts.Timestamp) // a malformed event may have none
	if version := string(r.Header(event.DeadLetterHeader)); version != "1" {
		l.Reason = *problem.New("the record is no dead letter of version 1, but of %q", version).WithFix("use a later release of cdc, or discard it")
		return l
	}
	l.record = &sink.Record{Topic: q.Group + event.RetrySuffix, Key: r.Key, Value: r.Value}
	l.Row = []transform.Cell{transform.NewCell("key", source.Binary, r.Key), transform.NewCell("value", source.Binary, r.Value)}
	for _, h := range r.Headers {
		if !slices.Contains(groupHeaders, h.Key) && h.Key != transform.Redelivered.Key {
			l.record.Headers, l.Row = append(l.record.Headers, h), append(l.Row, transform.NewCell("header "+h.Key, source.Binary, h.Value))
		}
	}
	l.record.Headers = append(l.record.Headers, transform.Redelivered)
	return l
}

// giveBack sends a letter's record to the topic that only its group reads.
func giveBack(ctx context.Context, session sink.Session) judge {
	return func(l Letter, batch *sink.Batch) (Result, error) {
		if l.record == nil {
			return Result{Verdict: Invalid, Reason: &l.Reason}, nil
		}
		limit, err := session.Prepare(ctx, l.record.Topic)
		if err == nil && l.record.Size() > limit {
			return Result{Verdict: Invalid, Reason: problem.New("it is too large for %s", l.record.Topic).WithFix("raise that topic's max.message.bytes")}, nil
		}
		batch.Add(l.record)
		return Result{Verdict: Published, Topics: []string{l.record.Topic}}, err
	}
}
