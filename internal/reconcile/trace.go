package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/transform"
)

// A Story is all that is known of one event.
type Story struct {
	ID        string     `json:"id"`
	Source    string     `json:"source"`
	Rows      []Row      `json:"rows"`
	Records   []Record   `json:"records"`
	Receivers []Handling `json:"receivers"`
	// DeadLetter is why the source could not publish it.
	DeadLetter *problem.Problem `json:"dead_letter,omitempty"`
	// Problems are what could not be looked at.
	Problems []*problem.Problem `json:"problems,omitempty"`

	sent []kafka.Message // or, with a sink that cannot be read back, what the rows make
}

// Found reports whether the event has left any trace at its source.
func (s *Story) Found() bool { return len(s.Rows) > 0 || len(s.Records) > 0 || s.DeadLetter != nil }

func (s *Story) filteredOut() bool {
	return slices.ContainsFunc(s.Rows, func(r Row) bool { return r.Filtered })
}

// A Row is the event in its table.
type Row struct {
	Table    string           `json:"table"`
	Cells    []transform.Cell `json:"cells"`
	Filtered bool             `json:"filtered_out,omitempty"`
}

// A Record is the event in a topic.
type Record struct {
	Topic       string       `json:"topic"`
	Partition   int32        `json:"partition"`
	Offset      int64        `json:"offset"`
	Sent        time.Time    `json:"sent"`
	Tier        history.Tier `json:"tier"`
	Redelivered bool         `json:"redelivered,omitempty"`
}

// A Handling is what a receiver has made of the event.
type Handling struct {
	Receiver string `json:"receiver"`
	// State is processed, dead-lettered, discarded, in flight, unprocessed, not expected, or unknown.
	State  string   `json:"state"`
	At     []string `json:"at,omitempty"`
	Reason string   `json:"reason,omitempty"`
}

// Trace tells an event's story. An integer that ids are derived from stands for its row's event.
func (s Source) Trace(ctx context.Context, id string) *Story {
	story := &Story{ID: id, Source: s.Relay.Name, Rows: []Row{}, Records: []Record{}, Receivers: []Handling{}}
	errs := []error{s.traceSource(ctx, story)}
	var err error
	story.DeadLetter, err = reasonIn(ctx, deadletter.Queue{Source: s.Relay.Name, Store: s.Letters}, story.ID)
	errs = append(errs, err)
	for _, r := range s.Receivers {
		if story.Found() {
			handling, err := s.traceReceiver(ctx, r, story)
			story.Receivers, errs = append(story.Receivers, handling), append(errs, err)
		}
	}
	for _, p := range problem.List(errors.Join(errs...)) {
		if !slices.ContainsFunc(story.Problems, func(known *problem.Problem) bool { return *known == *p }) {
			story.Problems = append(story.Problems, p)
		}
	}
	return story
}

// traceSource finds the rows and the records, each of which helps to find the other.
func (s Source) traceSource(ctx context.Context, story *Story) error {
	mapper, err := s.Relay.NewMapper(ctx, nil)
	if err != nil {
		return errors.Join(err, s.findRecords(ctx, story, nil))
	}
	defer mapper.Close()
	var made []kafka.Message
	asked := story.ID
	addRow := func(o relay.Outcome) error {
		id := o.ID()
		if len(story.Rows) == 0 && len(story.Records) == 0 && id != "" {
			story.ID = id
		} else if id != "" && id != story.ID { // the same integer in another table
			return nil
		}
		row := Row{Table: o.Row.Table.String(), Filtered: len(o.Records) == 0 && o.Invalid == nil}
		for i, c := range o.Row.Table.Columns {
			row.Cells = append(row.Cells, transform.NewCell(c.Name, c.Kind, o.Row.Values[i]))
		}
		for _, r := range o.Records {
			made = append(made, kafka.Message{Record: r.Clone()})
		}
		story.Rows = append(story.Rows, row)
		return nil
	}
	sure, err := mapper.Lookup(ctx, asked, addRow)
	if err = errors.Join(err, s.findRecords(ctx, story, made)); err != nil || sure || len(story.Rows) > 0 {
		return err
	}
	if len(story.sent) > 0 && story.sent[0].Header("row_id") != nil {
		_, err = mapper.Lookup(ctx, string(story.sent[0].Header("row_id")), addRow)
	} else if err = mapper.Search(ctx, asked, addRow); s.History.Kafka == nil {
		story.sent = made
	}
	return err
}

// findRecords begins at the event's time if its row has told that, and only then looks at all.
func (s Source) findRecords(ctx context.Context, story *Story, made []kafka.Message) error {
	if s.History.Kafka == nil {
		story.sent = made
		return nil
	}
	q := history.Query{ID: story.ID, Repeats: true, Gap: history.IgnoreGaps}
	q.Topics = func(archivedBy, topic string) bool { return archivedBy == s.Relay.Name || s.PublishesTo(topic) }
	if len(made) > 0 && q.Since.UnmarshalText(transform.PartsOf(&made[0].Record).Timestamp) == nil {
		q.Since = q.Since.Truncate(time.Microsecond)
	}
	for {
		err := s.History.Find(ctx, q, func(e *history.Event) error {
			sent := e.Message
			sent.Record = e.Clone()
			story.sent = append(story.sent, sent)
			story.Records = append(story.Records, Record{e.Topic, e.Partition, e.Offset, e.Sent.UTC(), e.Tier, e.Header(transform.Redelivered.Key) != nil})
			return nil
		})
		if err != nil || len(story.Records) > 0 || q.Since.IsZero() {
			return err
		}
		q.Since = time.Time{}
	}
}

func (s Source) traceReceiver(ctx context.Context, r Receiver, story *Story) (h Handling, err error) {
	h = Handling{Receiver: r.Name, State: "unknown"}
	var reader *kafka.Reader
	if s.History.Kafka != nil {
		if reader, err = s.History.Kafka.NewReader(ctx); err != nil {
			return h, err
		}
		defer reader.Close()
	}
	opened, err := r.open(ctx, reader)
	if err != nil {
		return h, err
	}
	defer opened.db.Close()
	var givenUp bool
	if h.At, givenUp, err = opened.processed(ctx, story.ID); len(h.At) > 0 {
		h.State = "processed"
	}
	if err != nil || len(h.At) > 0 {
		return h, err
	}
	if reason, err := reasonIn(ctx, deadletter.OfGroup(r.Group, s.Letters), story.ID); err != nil {
		return h, err
	} else if reason != nil {
		h.State, h.Reason = string(DeadLettered), reason.Cause
		return h, nil
	}
	switch {
	case givenUp:
		h.State = "discarded"
	case len(story.sent) > 0 || story.filteredOut(): // otherwise no record tells whether it is meant for the receiver
		h.State = opened.awaits(story.sent)
	}
	return h, nil
}

// awaits says how the receiver stands to an event that it has not processed.
func (r *receiver) awaits(sent []kafka.Message) string {
	state := "not expected"
	for i := range sent {
		if wants, passed := r.judge(&sent[i], transform.PartsOf(&sent[i].Record)); wants && !passed {
			return "in flight"
		} else if wants {
			state = string(Unprocessed)
		}
	}
	return state
}

func reasonIn(ctx context.Context, q deadletter.Queue, id string) (reason *problem.Problem, err error) {
	err = q.Some(ctx, func(other string) bool { return other == id }, func(l deadletter.Letter) error {
		reason = &l.Reason
		return nil
	})
	return reason, err
}
