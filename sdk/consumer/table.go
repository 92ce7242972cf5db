package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/cdc/cdc/sdk/event"
)

// A table is one group's part of the table of processed events.
type table[Tx any] struct {
	db          Database[Tx]
	name, group string
	keepEvents  bool
}

func (t table[Tx]) definition() []string {
	d, name := t.db.dialect, t.db.dialect.Quote(t.name)
	columns := fmt.Sprintf("CREATE TABLE %s (event_id %s NOT NULL, consumer_group %[2]s NOT NULL, processed_at %s NOT NULL DEFAULT %s, event %s, "+
		"dead_letter BOOLEAN NOT NULL DEFAULT FALSE, PRIMARY KEY (event_id, consumer_group)", name, d.Name(), d.Pick("TIMESTAMPTZ", "TIMESTAMP(6)"), d.Pick("now()", "CURRENT_TIMESTAMP(6)"),
		d.Pick("TEXT", "LONGTEXT CHARACTER SET utf8mb4"))
	return strings.Split(columns+d.Pick(");\nCREATE INDEX ON "+name+" (consumer_group, processed_at)", ", INDEX (consumer_group, processed_at))"), ";\n")
}

// prepare creates the table if it is missing. Its error is an outage unless the database has refused.
func (t table[Tx]) prepare(ctx context.Context) error {
	look := func() (connected bool, err error) {
		_, connected, err = t.db.run(ctx, nil, "DELETE FROM "+t.db.dialect.Quote(t.name)+
			" WHERE 1 = 0 AND event_id = consumer_group AND processed_at IS NULL AND event IS NULL AND dead_letter")
		return connected, err
	}
	var createErr error
	connected, err := look()
	if err != nil && connected {
		_, _, createErr = t.db.run(ctx, nil, t.definition()...) // another instance may have been quicker
		connected, err = look()
	}
	if err == nil {
		return t.checkKey(ctx)
	} else if !connected {
		return outage{err}
	}
	return fmt.Errorf("consumer: the table %s can neither be used (%w) nor created (%w): grant SELECT, INSERT and DELETE on a table made like this:\n%s;",
		t.name, err, createErr, strings.Join(t.definition(), ";\n"))
}

// checkKey tries the table out. With another key it would let repeats through, or take one group's events for another's.
func (t table[Tx]) checkKey(ctx context.Context) error {
	tx, err := t.db.begin(ctx)
	if err != nil {
		return outage{err}
	}
	id := uuid.NewString()
	affected, err := tx.exec(t.db.dialect.InsertNew(t.name, []string{"event_id", "consumer_group"}, 3), id, t.group, id, t.group, id, t.group+"/other")
	if err := errors.Join(err, tx.rollback()); err != nil {
		return outage{err} // such as a standby that has yet to be promoted
	} else if affected != 2 {
		return fmt.Errorf("consumer: the table %s must have the primary key (event_id, consumer_group), and no other: alter it, or name another in Options.Table", t.name)
	}
	return nil
}

// markDead keeps a dead letter from being handled when it is read again, behind the later events of its key.
func (t table[Tx]) markDead(ctx context.Context, e event.Event) error {
	statement := t.db.dialect.InsertNew(t.name, []string{"event_id", "consumer_group", "dead_letter"}, 1)
	_, _, err := t.db.run(ctx, []any{e.ID, t.group, true}, statement)
	return err
}

// claim begins a transaction that records the events, and returns how many of them are new. It waits for
// another transaction that has any of them, which is what keeps two instances in order during a takeover.
func (t table[Tx]) claim(ctx context.Context, events []event.Event) (tx transaction[Tx], fresh int, err error) {
	if tx, err = t.db.begin(ctx); err != nil {
		return tx, 0, err
	}
	columns := []string{"event_id", "consumer_group"}
	if t.keepEvents {
		columns = append(columns, "event")
	}
	args := make([]any, 0, len(events)*len(columns))
	for _, e := range events {
		if args = append(args, e.ID, t.group); t.keepEvents {
			args = append(args, string(e.Envelope()))
		}
	}
	d, affected := t.db.dialect, int64(0)
	if events[0].Redelivered { // and so alone
		_, err = tx.exec("DELETE FROM "+d.Quote(t.name)+" WHERE dead_letter AND event_id = "+d.Param(1)+" AND consumer_group = "+d.Param(2), events[0].ID, t.group)
	}
	if err == nil {
		affected, err = tx.exec(d.InsertNew(t.name, columns, len(events)), args...)
	}
	if err != nil {
		_ = tx.rollback() // its connection is most likely gone
	}
	return tx, int(affected), err
}

// has reports whether an event is recorded. It asks as claim does, so it also fails while the database is read-only.
func (t table[Tx]) has(ctx context.Context, e event.Event) (bool, error) {
	tx, fresh, err := t.claim(ctx, []event.Event{e})
	if err != nil {
		return false, err
	}
	return fresh == 0, tx.rollback()
}

// prune deletes the events that were processed some time ago by the database's clock, a few at a time.
func (t table[Tx]) prune(ctx context.Context, age time.Duration) error {
	const atOnce = 2000
	d := t.db.dialect
	statement := fmt.Sprintf(d.Pick(
		`DELETE FROM %s WHERE consumer_group = $1 AND event_id = ANY (ARRAY(SELECT event_id FROM %[1]s
			WHERE consumer_group = $1 AND processed_at < now() - interval '%d microseconds' LIMIT %d))`,
		`DELETE FROM %s WHERE consumer_group = ? AND processed_at < NOW(6) - INTERVAL %d MICROSECOND LIMIT %d`), d.Quote(t.name), age.Microseconds(), atOnce)
	for {
		if deleted, _, err := t.db.run(ctx, []any{t.group}, statement); err != nil || deleted < atOnce {
			return err
		}
	}
}
