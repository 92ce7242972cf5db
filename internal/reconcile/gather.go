package reconcile

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/deadletter"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/transform"
)

// partsOf gives a record that has no id one that stands for its content.
func partsOf(r *sink.Record) (parts transform.Parts, identified bool) {
	if parts = transform.PartsOf(r); parts.ID != nil {
		return parts, true
	}
	parts.ID = fmt.Appendf(nil, "(no id, key %.100q, content %016x)", r.Key, maphash.Bytes(seed, r.Value))
	return parts, false
}

func (c *comparison) addRow(row relay.Scanned) error {
	c.summary.Rows++
	if row.Invalid != nil {
		return c.ledger.add(entry{id: row.DeadID, where: inTable, flags: invalid, place: bySource}, "")
	} else if len(row.Records) == 0 {
		c.summary.Filtered++
	}
	tooLarge := c.topics != nil && slices.ContainsFunc(row.Records, c.topics.refuses) // which makes the whole row a dead letter
	for i := range row.Records {
		r := &row.Records[i]
		parts, identified := partsOf(r)
		e := entry{id: parts.ID, where: inTable, flags: flagIf(row.Awaited, awaited) | flagIf(tooLarge, invalid), digest: digestOf(parts.Payload)}
		if c.topics != nil {
			e.flags |= flagIf(c.topics.mayHaveForgotten(r, row.Time), mayBeGone)
		} else if identified {
			e.wanted, _ = c.audience(&kafka.Message{Record: *r, Sent: row.Time}, parts)
		}
		if err := c.ledger.add(e, r.Topic); err != nil {
			return err
		}
	}
	return nil
}

// audience returns which receivers a record is meant for, and which of those have not come to it yet.
func (c *comparison) audience(m *kafka.Message, parts transform.Parts) (wanted, ahead uint64) {
	for i, r := range c.receivers {
		if wants, passed := r.judge(m, parts); wants {
			if wanted |= 1 << i; !passed {
				ahead |= 1 << i
			}
		}
	}
	return wanted, ahead
}

// lookFurther finds the rows that have no record yet, and looks for those wherever else they may be, the cheapest place first.
func (c *comparison) lookFurther(ctx context.Context) error {
	if c.topics == nil {
		return c.readUnread(ctx, nil)
	}
	missing := &wantList{}
	err := c.ledger.each(ctx, func(all entries) error {
		for _, row := range all.seen(inTable) {
			if row.flags&(invalid|awaited) == 0 && len(all.seen(inTopic).at(row.place)) == 0 {
				missing.add(row.id, c.ledger.topics[row.place])
			}
		}
		return nil
	})
	missing.sorted()
	// What the log no longer has after the checkpoint is in the topics by then, so they are read once more.
	steps := []func(context.Context, *wantList) error{c.topics.readNewer, c.readUnread, c.topics.readNewer, c.topics.readOlder, c.readArchive}
	for i := 0; i < len(steps) && err == nil && missing.left > 0; i++ {
		err = steps[i](ctx, missing)
	}
	return err
}

func (c *comparison) readUnread(ctx context.Context, missing *wantList) error {
	now, err := c.Relay.Checkpoint(ctx)
	if err != nil {
		return err
	}
	gap, err := c.mapper.Unread(ctx, now, func(o relay.Outcome) error {
		for i := range o.Records {
			parts, _ := partsOf(&o.Records[i])
			if missing != nil {
				if _, listed := missing.take(parts.ID, o.Records[i].Topic); !listed {
					continue
				}
			}
			if err := c.ledger.add(entry{id: parts.ID, where: inLog}, ""); err != nil {
				return err
			}
		}
		return nil
	})
	if gap != nil {
		c.summary.Warnings = append(c.summary.Warnings, gap)
	}
	return err
}

// readArchive finds what the topics have forgotten.
func (c *comparison) readArchive(ctx context.Context, missing *wantList) error {
	if c.History.Archive == nil {
		return nil
	}
	q := &history.Query{Topics: c.ownTopics}
	if c.mapper.Timed() {
		q.Since = c.window.Since
	}
	_, err := c.History.Archive.Find(ctx, q, func(e *history.Event) error {
		if c.topics.hasRead(e) {
			return nil
		}
		return c.topics.add(&e.Message, missing, true)
	})
	return err
}

func (c *comparison) readLetters(ctx context.Context) error {
	read := func(q deadletter.Queue, place int) error {
		return q.Review(ctx, func(id string) error {
			return c.ledger.add(entry{id: []byte(id), where: asSettled, place: place}, "")
		}, func(l deadletter.Letter) error {
			return c.ledger.add(entry{id: []byte(l.ID), where: asLetter, place: place, flags: flagIf(!l.Committed.Before(c.window.Since), inWindow)}, "")
		})
	}
	err := read(deadletter.Queue{Source: c.Relay.Name, Store: c.Letters}, bySource)
	for i := 0; i < len(c.receivers) && err == nil && c.topics != nil; i++ {
		err = read(deadletter.OfGroup(c.receivers[i].Group, c.Letters), i)
	}
	return err
}

// grace is how long a receiver without offsets is given for the newest events.
const grace = 2 * time.Second

func (c *comparison) readReceivers(ctx context.Context) error {
	read, since := time.Now(), c.window.Since
	if c.topics != nil {
		since = c.topics.earliest()
	} else if !c.mapper.Timed() {
		since = time.Time{}
	}
	for i, r := range c.receivers {
		if len(r.commits) == 0 {
			if err := wait.For(ctx, grace-time.Since(read)); err != nil {
				return err
			}
		}
		err := r.scan(ctx, since, func(id, kept []byte, givenUp bool) error {
			e := entry{id: id, where: atReceiver, place: i}
			if givenUp { // and unless its letter is still there, discarded or being retried
				e.where = asSettled
			}
			if parts := transform.PartsOf(&sink.Record{Value: kept}); parts.ID != nil {
				e.digest = digestOf(parts.Payload)
			}
			return c.ledger.add(e, "")
		})
		if err != nil {
			return err
		}
	}
	return nil
}
