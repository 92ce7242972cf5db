package eventsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cdc/cdc/sdk/internal/dialect"
)

// maxName bounds a state's name, and the key of an aggregate that has snapshots.
const maxName = 255

// Snapshots is the table event_snapshot. Any of its rows may be deleted at any time.
type Snapshots struct {
	db      *sql.DB
	dialect dialect.Dialect
}

// PostgresSnapshots creates the table if it is missing.
func PostgresSnapshots(ctx context.Context, db *sql.DB) (*Snapshots, error) {
	return openSnapshots(ctx, db, dialect.Postgres)
}

// MySQLSnapshots creates the table if it is missing.
func MySQLSnapshots(ctx context.Context, db *sql.DB) (*Snapshots, error) {
	return openSnapshots(ctx, db, dialect.MySQL)
}

func openSnapshots(ctx context.Context, db *sql.DB, d dialect.Dialect) (*Snapshots, error) {
	definition := fmt.Sprintf(`CREATE TABLE event_snapshot (name %s, aggregate_id %[1]s, fingerprint CHAR(32), events BIGINT, format INT NOT NULL,
	newest_micros BIGINT NOT NULL, place TEXT NOT NULL, state %[2]s NOT NULL, ids %[2]s NOT NULL, ids_sum BIGINT NOT NULL,
	PRIMARY KEY (name, aggregate_id, fingerprint, events))`, d.Name(), d.Pick("BYTEA", "LONGBLOB"))
	exec := func(statement string) error { _, err := db.ExecContext(ctx, statement); return err }
	const look = "DELETE FROM event_snapshot WHERE 1 = 0 AND format = ids_sum"
	if exec(look) != nil {
		createErr := exec(definition) // another instance may have been quicker
		if err := exec(look); err != nil {
			return nil, fmt.Errorf("eventsource: event_snapshot can neither be used (%w) nor created (%w): grant SELECT, INSERT and DELETE on a table made like this:\n%s;", err, createErr, definition)
		}
	}
	return &Snapshots{db, d}, nil
}

// A chain is the snapshots of one aggregate under one fold.
type chain struct{ name, key, fingerprint string }

type snapshot struct {
	events   int
	newest   time.Time
	position string
	state    []byte
	// ids has eight bytes for each event. A row has only those since the last, so that a chain grows no faster than its events.
	ids []byte
	sum uint64 // of all up to here
}

// where picks a chain, or with another operator, the other chains of its aggregate.
func (s *Snapshots) where(operator string) string {
	return fmt.Sprintf(" FROM event_snapshot WHERE name = %s AND aggregate_id = %s AND fingerprint %s %s", s.dialect.Param(1), s.dialect.Param(2), operator, s.dialect.Param(3))
}

// latest returns the last snapshot that has no event after a time, with all its ids, or the zero value.
func (s *Snapshots) latest(ctx context.Context, c chain, at time.Time) (last snapshot, err error) {
	limit, newest, sum := int64(math.MaxInt64), int64(0), int64(0)
	if !at.IsZero() {
		limit = at.UnixMicro()
	}
	err = s.db.QueryRowContext(ctx, fmt.Sprintf("SELECT events, newest_micros, place, state, ids_sum%s AND format = %d AND newest_micros <= %s ORDER BY events DESC LIMIT 1",
		s.where("="), format, s.dialect.Param(4)), c.name, c.key, c.fingerprint, limit).Scan(&last.events, &newest, &last.position, &last.state, &sum)
	if errors.Is(err, sql.ErrNoRows) {
		return snapshot{}, nil
	} else if err != nil {
		return last, err
	}
	last.newest, last.sum, last.ids = time.UnixMicro(newest).UTC(), uint64(sum), make([]byte, 0, 8*last.events)
	rows, err := s.db.QueryContext(ctx, "SELECT ids"+s.where("=")+" AND events <= "+s.dialect.Param(4), c.name, c.key, c.fingerprint, last.events)
	if err != nil {
		return last, err
	}
	defer rows.Close()
	for rows.Next() {
		var ids sql.RawBytes
		if err := rows.Scan(&ids); err != nil {
			return last, err
		}
		last.ids = append(last.ids, ids...)
	}
	return last, rows.Err()
}

// save adds to a chain. A new one takes the place of those of other folds.
func (s *Snapshots) save(ctx context.Context, c chain, snapshots []snapshot, isNew bool) error {
	if isNew {
		if err := s.discard(ctx, c, false); err != nil {
			return err
		}
	}
	insert := s.dialect.InsertNew("event_snapshot", []string{"name", "aggregate_id", "fingerprint", "events", "format", "newest_micros", "place", "state", "ids", "ids_sum"}, 1)
	for _, n := range snapshots {
		newest := n.newest.Add(time.Microsecond - 1).UnixMicro() // rounded up, so that it never seems older than it is
		if _, err := s.db.ExecContext(ctx, insert, c.name, c.key, c.fingerprint, n.events, format, newest, n.position, n.state, n.ids, int64(n.sum)); err != nil {
			return fmt.Errorf("saving a snapshot: %w", err)
		}
	}
	return nil
}

// discard deletes a chain, or else the aggregate's others.
func (s *Snapshots) discard(ctx context.Context, c chain, itself bool) error {
	_, err := s.db.ExecContext(ctx, "DELETE"+s.where(map[bool]string{true: "=", false: "<>"}[itself]), c.name, c.key, c.fingerprint)
	return err
}
