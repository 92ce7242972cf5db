// Package consumer handles each event once, and in order for each key.
//
// A handler writes in a transaction that also records the event's id in a table, so an event that
// comes again has no effect. Each key's events are handled one after the other, and different keys
// side by side. A failure is retried with backoff, and at last goes to the group's dead letters,
// which `cdc dlq` serves. An outage of the database is no failure: it is waited out.
//
// The same handlers run on Kafka, through [Consumer.Run], and within one process, on a [Bus].
package consumer

import (
	"cmp"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/cdc/cdc/sdk/event"
)

// Options has one field that is required: the group.
type Options struct {
	// Group names the service. Its instances share the events, and each group gets all of them.
	Group string

	// Table records the processed events, and is created if it is missing. It is "processed_event" by default. Groups can share one.
	Table string
	// KeepEvents stores each event's envelope beside its id.
	KeepEvents bool
	// Retain is how long an event stays in the table, and so how late a repeat may come.
	// By default it is 30 days, or longer if the topics still have older events.
	Retain time.Duration

	// Workers is how many keys are handled at once, each on a connection. It is 16 by default.
	Workers int
	// Timeout ends the context of one attempt. It is a minute by default.
	Timeout time.Duration
	// Attempts is how often an event is tried before it is a dead letter. It is 10 by default.
	Attempts int
	// Backoff is about the pause after a first failure. Each further one doubles, up to 30 s. It is 200 ms by default.
	Backoff time.Duration
	// Drain is how long running handlers may take to finish at a shutdown or a rebalance. It is 20 s by default.
	Drain time.Duration

	// Schemas, if set, makes a dead letter of an event that breaks its schema.
	Schemas event.Schemas
	// Log is [slog.Default] by default.
	Log *slog.Logger
}

// A Consumer is a group's handlers, whose transactions are of the type Tx. Add them all before it runs.
type Consumer[Tx any] struct {
	opts        Options
	table       table[Tx]
	handlers    []handler[Tx]
	retainIsSet bool
}

// New returns a consumer that records its events in db.
func New[Tx any](db Database[Tx], opts Options) *Consumer[Tx] {
	retainIsSet := opts.Retain != 0
	opts.Table, opts.Retain = cmp.Or(opts.Table, "processed_event"), cmp.Or(opts.Retain, 30*24*time.Hour)
	opts.Workers, opts.Timeout = cmp.Or(opts.Workers, 16), cmp.Or(opts.Timeout, time.Minute)
	opts.Attempts, opts.Backoff = cmp.Or(opts.Attempts, 10), cmp.Or(opts.Backoff, 200*time.Millisecond)
	opts.Drain, opts.Log = cmp.Or(opts.Drain, 20*time.Second), cmp.Or(opts.Log, slog.Default()).With("group", opts.Group)
	return &Consumer[Tx]{opts: opts, table: table[Tx]{db, opts.Table, opts.Group, opts.KeepEvents}, retainIsSet: retainIsSet}
}

var groupName = regexp.MustCompile(`^[\w.-]+$`)

func (c *Consumer[Tx]) check() error {
	switch o := c.opts; {
	case len(o.Group) > 200 || !groupName.MatchString(o.Group):
		return fmt.Errorf("consumer: the Group cannot be %q: name it with at most 200 letters, digits, dots, - and _", o.Group)
	case min(o.Workers, o.Attempts) < 0 || min(o.Retain, o.Timeout, o.Backoff, o.Drain) < 0:
		return fmt.Errorf("consumer: the options of %s have a negative number: leave it at 0 for its default", o.Group)
	case len(c.handlers) == 0:
		return fmt.Errorf("consumer: %s has no handlers: add one with Handle first", o.Group)
	case slices.ContainsFunc(c.handlers, func(h handler[Tx]) bool { return len(h.Types)+len(h.Tags) == 0 }):
		return fmt.Errorf("consumer: a handler of %s subscribes to nothing, so its events would be skipped: name their types with Type, or their tags with Tag", o.Group)
	}
	return nil
}
