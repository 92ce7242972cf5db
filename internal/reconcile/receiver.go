package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// MaxReceivers is how many a configuration may have.
const MaxReceivers = 64

// ReceiverOptions describes a consumer, in any language, that keeps the ids of its events in a table.
type ReceiverOptions struct {
	Name    string  `yaml:"name"`
	Table   string  `yaml:"table"`
	Columns Columns `yaml:"columns"`
	// Group is its consumer group, and its value in a table that several share.
	Group string `yaml:"group"`
	// These say what it subscribes to, where its group's offsets do not.
	Topics []string `yaml:"topics"`
	Types  []string `yaml:"types"`
	Tags   []string `yaml:"tags"`
	// Retain is how long its table keeps an id.
	Retain time.Duration `yaml:"retain"`
}

// Columns names those of a receiver's table. Each is found by its usual name if it is empty, and all but the first may be none.
type Columns struct {
	EventID     string `yaml:"event_id"`
	ProcessedAt string `yaml:"processed_at"`
	Group       string `yaml:"group"`
	Event       string `yaml:"event"`
}

// A Receiver is a consumer whose table can be read.
type Receiver struct {
	ReceiverOptions
	// Open returns its database, with its table as the only one.
	Open func(context.Context) (source.Database, error)
}

// A receiver is one that has been opened.
type receiver struct {
	Receiver
	db                           source.Database
	table                        *source.Table
	id, time, group, event, dead int // columns, or -1

	commits       map[string]map[int32]kafka.Commit
	subscriptions map[string]event.Subscription // by the metadata of a commit
	forgetsBefore time.Time
}

// Check fails unless the receiver's table can be read.
func (r Receiver) Check(ctx context.Context) error {
	opened, err := r.open(ctx, nil)
	if err == nil {
		defer opened.db.Close()
		err = opened.query(ctx, source.Scan{Limit: 1}, func(*source.Row) error { return nil })
	}
	return err
}

// open also reads the group's offsets, if there is a reader. All before those is in the table from then on.
func (r Receiver) open(ctx context.Context, reader *kafka.Reader) (_ *receiver, err error) {
	opened := &receiver{Receiver: r, forgetsBefore: time.Now().Add(-r.Retain), subscriptions: map[string]event.Subscription{}}
	if opened.db, err = r.Open(ctx); err != nil {
		return nil, r.explain(err)
	}
	if err = opened.findColumns(ctx); err == nil && reader != nil {
		opened.commits, err = reader.Commits(ctx, r.Group)
	}
	if err != nil {
		opened.db.Close()
		return nil, r.explain(err)
	}
	return opened, nil
}

func (r Receiver) explain(err error) error {
	var errs []error
	for _, p := range problem.List(err) {
		errs = append(errs, &problem.Problem{Cause: "the receiver " + r.Name + ": " + p.Cause, Fix: p.Fix, Passing: p.Passing})
	}
	return errors.Join(errs...)
}

func (r *receiver) findColumns(ctx context.Context) error {
	catalog, err := r.db.Inspect(ctx)
	if err != nil {
		return err
	}
	r.table = catalog.Tables[0][0]
	find := func(key, setting string, usual ...string) int {
		if setting != "" {
			usual = []string{setting}
		}
		i := r.table.Find(usual...)
		if i < 0 && (key == "event_id" || setting != "" && setting != "none") {
			err = errors.Join(err, problem.New("%s has no column %s", r.table, usual[0]).
				WithFix("set the receiver's columns.%s; the nearest is %s", key, problem.Nearest(usual[0], r.table.ColumnNames())))
		}
		return i
	}
	r.id, r.time = find("event_id", r.Columns.EventID, "event_id", "message_id"), find("processed_at", r.Columns.ProcessedAt, "processed_at", "created_at")
	r.group, r.event = find("group", r.Columns.Group, "consumer_group"), find("event", r.Columns.Event, "event")
	r.dead = r.table.Find("dead_letter")
	if r.event >= 0 && r.table.Columns[r.event].Kind == source.JSON { // which respells what it is given
		r.event = -1
	}
	return err
}

// judge reports whether a record is meant for the receiver, and whether its offsets have passed that.
func (r *receiver) judge(m *kafka.Message, parts transform.Parts) (wants, passed bool) {
	partitions, reads := r.commits[m.Topic]
	if len(r.Topics) > 0 {
		reads = slices.Contains(r.Topics, m.Topic)
	} else if len(r.commits) == 0 {
		reads = true
	}
	commit, committed := partitions[m.Partition]
	if s := r.subscription(commit.Metadata); !reads || len(s.Types)+len(s.Tags) > 0 && !s.Includes(string(parts.Type), event.SplitTags(string(parts.Tags))) {
		return false, false
	}
	return m.Sent.IsZero() || m.Sent.After(r.forgetsBefore), len(r.commits) == 0 || committed && m.Offset < commit.Offset
}

// subscription returns what is configured, or else what sdk/consumer has stored with an offset. An empty one is for all events.
func (r *receiver) subscription(metadata string) event.Subscription {
	s, known := r.subscriptions[metadata]
	if !known {
		if s = (event.Subscription{Types: r.Types, Tags: r.Tags}); len(s.Types)+len(s.Tags) == 0 {
			_ = json.Unmarshal([]byte(metadata), &s) // other clients store other things there
		}
		r.subscriptions[metadata] = s
	}
	return s
}

// query runs a scan on the receiver's own rows.
func (r *receiver) query(ctx context.Context, scan source.Scan, each func(*source.Row) error) error {
	scan.Table = r.table
	if r.group >= 0 {
		scan.Where = append(scan.Where, source.HoldsID(r.table, r.group, r.Group))
	}
	return r.explain(source.Query(ctx, r.db, scan, each))
}

// scan passes each the ids that were processed since about a time, and the event if the table keeps it.
func (r *receiver) scan(ctx context.Context, since time.Time, each func(id, kept []byte, givenUp bool) error) error {
	scan := source.Scan{Only: []int{r.id, r.event, r.dead}}
	if since = since.Add(-24 * time.Hour); r.time >= 0 && r.table.Columns[r.time].Kind.IsTime() && since.Year() > 1970 { // whatever its zone
		scan.Where = []source.Condition{source.NotBefore(r.table, r.time, since)}
	}
	column := r.table.Columns[r.id]
	return r.query(ctx, scan, func(row *source.Row) error {
		id, kept := row.Values[r.id], []byte(nil)
		if column.Kind == source.Binary && len(id) == len(uuid.Nil) {
			id = []byte(uuid.UUID(id).String())
		} else if column.Type == "bpchar" {
			id = bytes.TrimRight(id, " ")
		}
		if r.event >= 0 {
			kept = row.Values[r.event]
		}
		return each(id, kept, r.dead >= 0 && row.Marked(r.dead))
	})
}

// processed returns when the receiver has handled an event, as its table spells that, once for each time that it has.
func (r *receiver) processed(ctx context.Context, id string) (times []string, givenUp bool, err error) {
	scan := source.Scan{Only: []int{r.id, r.time, r.dead}, Where: []source.Condition{source.HoldsID(r.table, r.id, id)}}
	err = r.query(ctx, scan, func(row *source.Row) error {
		if givenUp = r.dead >= 0 && row.Marked(r.dead); givenUp {
			return nil
		}
		var at string
		if r.time >= 0 {
			at = string(row.Values[r.time])
		}
		if instant, err := time.Parse(time.DateTime, string(bytes.TrimSuffix([]byte(at), []byte("+00")))); err == nil && r.table.Columns[r.time].Kind == source.Instant {
			at = instant.Format(time.RFC3339Nano)
		}
		times = append(times, cmp.Or(at, "an unknown time"))
		return nil
	})
	return times, givenUp, err
}
