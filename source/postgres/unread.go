package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cdc/cdc/source"
)

// Unread implements source.Database. A slot has one reader, so this reads a copy, which ends with its connection.
func (db *Database) Unread(ctx context.Context, from source.Position, each func(*source.Row) error) error {
	end, err := db.visibleEnd(ctx)
	if err != nil {
		return err
	}
	at, err := db.decode(from)
	if err != nil {
		return err
	}
	at.Rows = 0 // the owner may finish that transaction before the slot is copied
	start := func(ctx context.Context, conn *pgconn.PgConn, at position) error {
		slot := fmt.Sprint("reconcile_", conn.PID())
		if err := conn.Exec(ctx, "SELECT pg_copy_logical_replication_slot("+literal(db.slot)+", "+literal(slot)+", true)").Close(); err != nil {
			return db.explainStream(err)
		}
		return db.startReplication(ctx, conn, slot, at)
	}
	errEnd := errors.New("the end")
	err = db.stream(ctx, at.encode(), start, func(row *source.Row, at source.Cursor) error {
		if row != nil {
			return each(row)
		} else if at.(cursor).lsn >= end {
			return errEnd
		}
		return nil
	})
	if errors.Is(err, errEnd) {
		return nil
	}
	return err
}

// visibleEnd returns a place after every commit that queries see. An asynchronous one is flushed within a second.
func (db *Database) visibleEnd(ctx context.Context) (lsn, error) {
	var inserted, flushed pglogrepl.LSN
	_, err := db.queryRow(ctx, "SELECT pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text", nil, &inserted, &flushed)
	for began := time.Now(); err == nil && flushed < inserted && time.Since(began) < time.Second; {
		_, err = db.queryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text FROM pg_sleep(0.02)", nil, &flushed)
	}
	return lsn(flushed), err
}
