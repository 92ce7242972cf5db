package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A slot is what the catalog says of the source's replication slot.
type slot struct {
	exists    bool
	confirmed lsn // zero while it is being created
	end       lsn // of the server's log
	active    bool
	lost      bool
}

const slotQuery = `
SELECT coalesce(confirmed_flush_lsn, '0/0')::text, pg_current_wal_flush_lsn()::text, active,
       coalesce(wal_status = 'lost', false) OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL,
       coalesce(plugin = 'pgoutput' AND database = current_database() AND NOT two_phase, false)
FROM pg_replication_slots s WHERE slot_name = $1`

func (db *Database) readSlot(ctx context.Context) (s slot, err error) {
	var usable bool
	s.exists, err = db.queryRow(ctx, slotQuery, []any{db.slot},
		(*pglogrepl.LSN)(&s.confirmed), (*pglogrepl.LSN)(&s.end), &s.active, &s.lost, &usable)
	if s.exists && !usable {
		err = problem.New("the slot %s belongs to another database, or is not a plain pgoutput slot", db.slot).
			WithFix("give this source another name or another slot")
	}
	return s, err
}

// checkSlot fails if the slot no longer has all that follows the position.
func (db *Database) checkSlot(s slot, at position) error {
	switch {
	case !s.exists:
		return source.Gap(db.opts.Name, "the slot %s is gone: it was dropped, or this is a standby or a copy that never had it", db.slot)
	case s.lost:
		return source.Gap(db.opts.Name, "the server gave up the slot %s, as max_slot_wal_keep_size or idle_replication_slot_timeout lets it", db.slot)
	case s.confirmed > at.LSN:
		// The source confirms only what its checkpoint holds, so this was someone else.
		return source.Gap(db.opts.Name, "the slot %s is at %v, past the checkpoint at %v: it was advanced, recreated or read by another program",
			db.slot, s.confirmed, at.LSN)
	}
	return nil
}

// createSlot makes the source's slot, or a temporary one that only marks a
// point. The snapshot that it names sees exactly the commits before that point,
// and can be imported until conn is next used.
func (db *Database) createSlot(ctx context.Context, conn *pgconn.PgConn, temporary bool) (point lsn, snapshot string, err error) {
	name, options := db.slot, "SNAPSHOT 'export'"
	if temporary {
		name = "cdc_snapshot_" + strings.ToLower(rand.Text())
	} else if db.server.version >= 17_00_00 {
		options += ", FAILOVER true"
	}
	// Creation waits for every open transaction that has written, and holds up none.
	if err := conn.Exec(ctx, "SET lock_timeout = '1min'").Close(); err != nil {
		return 0, "", err
	}
	var created pglogrepl.CreateReplicationSlotResult
	err = source.Watched(ctx, 5*time.Second,
		func(ctx context.Context) error { return db.logBlockers(ctx, conn.PID()) },
		func(ctx context.Context) (err error) {
			created, err = pglogrepl.CreateReplicationSlot(ctx, conn, quote(name), "pgoutput",
				pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, SnapshotAction: "(" + options + ")"})
			return err
		})
	if serverError(err).Code == pgerrcode.LockNotAvailable {
		return 0, "", stillWaiting(name)
	} else if err != nil {
		return 0, "", db.explainStream(err)
	}
	err = point.UnmarshalText([]byte(created.ConsistentPoint))
	return point, created.SnapshotName, err
}

func stillWaiting(slot string) error {
	return problem.Passing("creating the slot %s is still waiting for an open transaction", slot).
		WithFix("end the transaction: it is in pg_stat_activity with a backend_xid, or in pg_prepared_xacts")
}

func (db *Database) logBlockers(ctx context.Context, pid uint32) error {
	var blockers string
	_, err := db.queryRow(ctx, "SELECT array_to_string(pg_blocking_pids($1), ', ')", []any{pid}, &blockers)
	if blockers != "" {
		db.opts.Log.Warn("the start is waiting for open transactions to end; pid 0 is a prepared one", zap.String("pids", blockers))
	}
	return err
}

// evictFormerOwner puts another cdc off the slot, as a frozen one would hold it until it timed out.
// Only an owner that has just fenced the last may do so. Any other program is left alone.
func (db *Database) evictFormerOwner(ctx context.Context) error {
	return db.exec(ctx, `SELECT pg_terminate_backend(pid, 2000) FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
		WHERE slot_name = $1 AND application_name = current_setting('application_name') AND usename = session_user`, db.slot)
}

// dropSlot puts the slot's reader off it, if it has one.
func (db *Database) dropSlot(ctx context.Context) error {
	const mine = " FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()"
	err := db.exec(ctx, "SELECT pg_terminate_backend(active_pid, 5000)"+mine, db.slot)
	if err == nil {
		err = db.exec(ctx, "SELECT pg_drop_replication_slot(slot_name)"+mine, db.slot)
	}
	if said := serverError(err); said.Code == pgerrcode.InsufficientPrivilege {
		return problem.New("the slot %s cannot be dropped: %s", db.slot, said.Message).
			WithFix("stop its reader, and run SELECT pg_drop_replication_slot(%s); as a role that may replicate", literal(db.slot))
	} else if err != nil {
		return fmt.Errorf("dropping the slot %s: %w", db.slot, err)
	}
	return nil
}
