package postgres

import (
	"context"

	"github.com/jackc/pglogrepl"

	"github.com/cdc/cdc/source"
)

// Measure implements source.Database.
func (db *Database) Measure(ctx context.Context, durable source.Position) (g source.Gauge, err error) {
	at, err := db.decode(durable)
	if err != nil {
		return g, err
	}
	const sql = `SELECT pg_current_wal_flush_lsn()::text,
		(SELECT greatest(pg_current_wal_lsn() - restart_lsn, 0)::bigint FROM pg_replication_slots WHERE slot_name = $1 AND restart_lsn IS NOT NULL)`
	_, err = db.queryRow(ctx, sql, []any{db.slot}, (*pglogrepl.LSN)(&g.End), &g.Retained)
	if g.At = uint64(at.LSN); g.At == 0 || g.At > g.End {
		g.At = g.End // it has no slot yet, or the server was restored
	}
	g.Unread = int64(g.End - g.At)
	return g, err
}
