package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
)

// A discarder reads PostgreSQL's replication stream and does nothing with it.
// The fastest of a few ways to do that is the server's limit.
type discarder struct {
	lab    *lab
	outbox *outbox
}

// buffers are the socket buffers that it tries. With a small one and pauses, the
// server's kernel joins messages into packets, which halves the cost of sending.
var buffers = []int{64 << 10, 128 << 10}

// newDiscarder makes a slot for each way.
func (l *lab) newDiscarder(ctx context.Context, o *outbox) (*discarder, error) {
	statements := []string{"DROP PUBLICATION IF EXISTS discard", "CREATE PUBLICATION discard FOR TABLE outbox WITH (publish = 'insert')"}
	for i := range buffers {
		statements = append(statements, fmt.Sprintf("SELECT pg_create_logical_replication_slot('discard%d', 'pgoutput')", i))
	}
	if err := execAll(ctx, o.db, statements...); err != nil {
		return nil, err
	}
	return &discarder{l, o}, nil
}

func (d *discarder) measure(ctx context.Context, w workload) error {
	var fastest float64
	for i, buffer := range buffers {
		took, err := d.discard(ctx, fmt.Sprint("discard", i), buffer, w.rows)
		if err != nil {
			return fmt.Errorf("finding the server's limit: %w", err)
		}
		fastest = max(fastest, float64(w.rows)/took.Seconds())
	}
	limit := serversLimit
	if w.headline() {
		limit.target = 0.9
	}
	d.lab.results.addLimit(d.lab.throughput(w), limit, fastest)
	return nil
}

func (d *discarder) discard(ctx context.Context, slot string, buffer, rows int) (took time.Duration, err error) {
	config, err := pgconn.ParseConfig(d.lab.db.url(d.outbox.database) + "?replication=database&sslmode=disable")
	if err != nil {
		return 0, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer func() {
		err = errors.Join(err, conn.Conn().Close(), execAll(ctx, d.outbox.db,
			"SELECT pg_terminate_backend("+fmt.Sprint(conn.PID())+", 5000)", "SELECT pg_drop_replication_slot('"+slot+"')"))
	}()
	defer context.AfterFunc(ctx, func() { _ = conn.Conn().Close() })()

	if err := conn.Conn().(*net.TCPConn).SetReadBuffer(buffer); err != nil {
		return 0, err
	}
	// By hand, so that nothing of the stream is left in pgx's buffer.
	command := "START_REPLICATION SLOT " + slot + " LOGICAL 0/0 (proto_version '1', publication_names 'discard')\x00"
	began := time.Now()
	if _, err := conn.Conn().Write(append(binary.BigEndian.AppendUint32([]byte("Q"), uint32(4+len(command))), command...)); err != nil {
		return 0, err
	}
	err = skipInserts(bufio.NewReaderSize(&napper{conn: conn.Conn()}, 1<<20), rows)
	return time.Since(began), err
}

func skipInserts(stream *bufio.Reader, rows int) error {
	const kindAt = 1 + 4 + 1 + 24 // CopyData's type and length, and XLogData's type and header
	for rows > 0 {
		header, err := stream.Peek(5)
		if err != nil {
			return err
		}
		size := 1 + int(binary.BigEndian.Uint32(header[1:]))
		message, err := stream.Peek(size)
		switch {
		case err != nil:
			return err
		case message[0] == 'E':
			return fmt.Errorf("the server said %q", message)
		case size > kindAt && message[5] == pglogrepl.XLogDataByteID && message[kindAt] == byte(pglogrepl.MessageTypeInsert):
			rows--
		}
		_, _ = stream.Discard(size) // it has been peeked
	}
	return nil
}

// A napper pauses whenever it finds little to read.
type napper struct {
	conn   net.Conn
	little int // how many reads in a row were
}

func (n *napper) Read(p []byte) (int, error) {
	if n.little >= 4 {
		time.Sleep(20 * time.Millisecond)
		n.little = 0
	}
	count, err := n.conn.Read(p)
	if n.little++; count >= 8<<10 {
		n.little = 0
	}
	return count, err
}

// discardTable returns how long the server takes to send a table to a reader that does nothing with it.
func (o *outbox) discardTable(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	rows, err := o.db.QueryContext(ctx, "SELECT * FROM outbox ORDER BY id")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() { // reading is all that is timed
	}
	return time.Since(began), rows.Err()
}
