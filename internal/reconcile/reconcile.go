// Package reconcile holds a source's tables, its topics and its receivers against each other.
//
// Each of them is read once, into a ledger of small entries that is then joined by event id. A
// row without a record is looked for again, after and before the window, until that is certain.
package reconcile

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
)

// DefaultWindow is how far back a comparison goes by default.
const DefaultWindow = 24 * time.Hour

// A Source is one source, and all that its events should have reached.
type Source struct {
	Relay       *relay.Relay // which need not be running
	PublishesTo func(topic string) bool
	Receivers   []Receiver
	Letters     sink.DeadLetters
	// History has no Kafka for a sink that cannot be read back. Then a row counts as published once the checkpoint has passed it.
	History history.History
}

// ownTopics is a history.Query's choice of the topics that s publishes to, whoever has archived them.
func (s Source) ownTopics(_, topic string) bool { return s.PublishesTo(topic) }

// A Kind is a way for an event to differ.
type Kind string

// The kinds.
const (
	Unpublished  Kind = "unpublished"
	Unprocessed  Kind = "unprocessed"
	DeadLettered Kind = "dead-lettered"
	Repeated     Kind = "repeated"
	Altered      Kind = "other-payload"
)

// Kinds lists them all.
var Kinds = []Kind{Unpublished, Unprocessed, DeadLettered, Repeated, Altered}

// A Difference is something wrong with one event, in a topic, at a receiver, or with neither, at its source.
type Difference struct {
	Source   string `json:"source"`
	ID       string `json:"id"`
	Kind     Kind   `json:"kind"`
	Topic    string `json:"topic,omitempty"`
	Receiver string `json:"receiver,omitempty"`
}

// A Summary is how a comparison came out.
type Summary struct {
	Source string    `json:"source"`
	Since  time.Time `json:"since"`
	At     time.Time `json:"at"`

	Rows        int64          `json:"rows"`
	Records     int64          `json:"records"`
	Differences map[Kind]int64 `json:"differences"`
	// These count events that are no differences.
	InFlight int64 `json:"in_flight"`
	Filtered int64 `json:"filtered_out"`
	Expired  int64 `json:"past_retention"`

	// Resent counts the differences for which an event was sent again.
	Resent   int64              `json:"resent"`
	Warnings []*problem.Problem `json:"warnings,omitempty"`
}

// Total returns the number of differences.
func (s *Summary) Total() (total int64) {
	for _, n := range s.Differences {
		total += n
	}
	return total
}

// A comparison is one run of Compare.
type comparison struct {
	Source
	summary   Summary
	window    relay.Window
	mapper    *relay.Mapper
	ledger    *ledger
	topics    *topics // nil without Kafka
	receivers []*receiver
}

// Compare reports each difference among the events since a time, in no order. With
// resend it then sends the unpublished and the unprocessed ones again.
func (s Source) Compare(ctx context.Context, since time.Time, resend bool, report func(Difference) error) (_ Summary, err error) {
	c := &comparison{Source: s, ledger: newLedger(), window: relay.Window{Since: since}}
	c.summary = Summary{Source: s.Relay.Name, Since: since.UTC(), At: time.Now().UTC(), Differences: map[Kind]int64{}}
	defer c.close()
	var session sink.Session
	if resend { // first, so that of two at once only the later sends anything
		if session, err = s.Letters.Redeliver(ctx, s.Relay.Name); err != nil {
			return c.summary, err
		}
		defer session.Close()
	}
	for _, step := range []func(context.Context) error{c.open, c.readWindow, c.lookFurther, c.readLetters, c.readReceivers} {
		if err := step(ctx); err != nil {
			return c.summary, err
		}
	}
	j := &judge{comparison: c, report: report, resend: resend}
	if err = c.ledger.each(ctx, j.judge); err == nil && resend {
		err = c.resend(ctx, session, j.missing.sorted())
	}
	return c.summary, err
}

func (c *comparison) open(ctx context.Context) (err error) {
	if c.mapper, err = c.Relay.NewMapper(ctx, nil); err != nil {
		return err
	}
	if c.window.Checkpoint, err = c.Relay.Checkpoint(ctx); err != nil {
		return err
	}
	var reader *kafka.Reader
	if c.History.Kafka != nil {
		if reader, err = c.History.Kafka.NewReader(ctx); err != nil {
			return err
		}
		c.topics = &topics{comparison: c, reader: reader, firstSent: c.window.Since}
	}
	for _, r := range c.Receivers {
		opened, err := r.open(ctx, reader)
		if err != nil {
			return err
		}
		c.receivers = append(c.receivers, opened)
	}
	if c.topics == nil {
		return nil
	}
	return c.topics.survey(ctx)
}

func (c *comparison) close() {
	if c.ledger.close(); c.mapper != nil {
		c.mapper.Close()
	}
	if c.topics != nil {
		c.topics.reader.Close()
	}
	for _, r := range c.receivers {
		r.db.Close()
	}
}

func (c *comparison) readWindow(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.mapper.Scan(ctx, c.window, c.addRow) })
	if c.topics != nil {
		group.Go(func() error { return c.topics.readWindow(ctx) })
	}
	return group.Wait()
}
