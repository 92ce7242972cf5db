package postgres

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/source"
)

// Read implements source.Source.
func (db *Database) Read(ctx context.Context, from source.Position, emit source.Emit) error {
	return db.stream(ctx, from, db.startStream, emit)
}

// stream decodes what start has asked a new connection for.
func (db *Database) stream(ctx context.Context, from source.Position, start func(context.Context, *pgconn.PgConn, position) error, emit source.Emit) error {
	stored, err := db.decode(from)
	if err != nil {
		return err
	}
	link := &link{}
	config := db.replicationConfig()
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		link.reader = r
		return pgproto3.NewFrontend(bufio.NewReaderSize(link, 64<<10), w)
	}
	db.released.Store(&stored)
	conn, at, err := db.replicate(ctx, config, stored)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if err := narrowIfNear(ctx, conn); err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, source.DeadAfter)
	defer cancel()
	if err := start(starting, conn, at); err != nil {
		return err
	}
	decoder := newDecoder(db.opts.Name, db.tables, at, emit)
	decoder.messages, decoder.onStrayMessage = db.messages, db.strayMessageWarning()
	link.socket, link.behind = conn.Conn(), &decoder.row.Behind

	recheck := func(ctx context.Context) error {
		if err := db.excuseSilence(ctx, conn.PID(), link); err != nil {
			return err
		}
		return db.recheck(ctx, at)
	}
	return source.Watched(ctx, 5*time.Second, recheck, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		defer context.AfterFunc(ctx, func() { _ = link.socket.Close() })()
		group.Go(func() error { return db.report(ctx, conn, at.Timeline) })
		group.Go(func() error { return db.receive(conn.Frontend(), decoder) })
		return group.Wait()
	})
}

// startReplication asks for protocol 1 without streaming, which sends committed transactions only.
func (db *Database) startReplication(ctx context.Context, conn *pgconn.PgConn, slot string, at position) error {
	err := pglogrepl.StartReplication(ctx, conn, quote(slot), pglogrepl.LSN(at.LSN), pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names " + literal(quote(db.publication)), fmt.Sprintf("messages '%t'", at.Messages != 0)},
	})
	if err != nil {
		return db.explainStream(err)
	}
	return nil
}

// startStream takes the source's own slot.
func (db *Database) startStream(ctx context.Context, conn *pgconn.PgConn, at position) error {
	if err := db.evictFormerOwner(ctx); err != nil {
		return db.explain(err)
	}
	if err := db.startReplication(ctx, conn, db.slot, at); err != nil {
		return err
	}
	// Now nobody else can move the slot, and nothing has been confirmed yet.
	s, err := db.readSlot(ctx)
	if err != nil {
		return err
	}
	return db.checkSlot(s, at)
}

func (db *Database) receive(frontend *pgproto3.Frontend, d *decoder) error {
	if err := d.progress(); err != nil {
		return err
	}
	for {
		message, err := frontend.Receive()
		if err != nil {
			return db.explainStream(err)
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			err = d.decode(m.Data)
		case *pgproto3.ErrorResponse:
			err = db.explainStream(pgconn.ErrorResponseToPgError(m))
		case *pgproto3.NoticeResponse:
			if m.Routine == "LoadPublications" {
				return source.Gap(db.opts.Name, "the log has rows from a time when the publication %s did not exist", db.publication)
			}
			db.opts.Log.Warn("PostgreSQL warns", zap.String("warning", m.Message), zap.String("detail", m.Detail))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errShuttingDown
		}
		if err != nil {
			return err
		}
	}
}

// Release implements source.Source.
func (db *Database) Release(durable source.Position) error {
	at, err := db.decode(durable)
	if err == nil {
		db.released.Store(&at)
	}
	return err
}

// report tells the server how far the checkpoint is, and never more than that.
// It runs beside the reader, so that a slow sink does not look like a dead
// client; the two use separate halves of the connection. Asking for a reply
// makes a quiet server prove that it is there, and tell where its log ends.
func (db *Database) report(ctx context.Context, conn *pgconn.PgConn, timeline int32) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		update := pglogrepl.StandbyStatusUpdate{ReplyRequested: true}
		if released := db.released.Load(); released.Timeline == timeline { // an older one's LSN may lie past the fork
			update.WALWritePosition = pglogrepl.LSN(released.LSN)
		}
		if err := pglogrepl.SendStandbyStatusUpdate(ctx, conn, update); err != nil {
			<-ctx.Done() // the reader will fail too, and may have the server's reason
			return err
		}
	}
}

// excuseSilence keeps the link alive while its sender is at work. One that goes
// through a huge transaction may not answer, and would begin again on a new connection.
func (db *Database) excuseSilence(ctx context.Context, sender uint32, l *link) error {
	const sql = "SELECT FROM pg_stat_activity WHERE pid = $1 AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')"
	busy, err := db.queryRow(ctx, sql, []any{sender})
	if busy {
		_ = l.extend() // the reader will tell why a socket is closed
	}
	return err
}
