package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/sink"
)

const keys = 1000

// An outbox is a database with Debezium's usual outbox table. Its rows are
// numbered from 1, and a row numbered 0 is a probe that nothing counts.
type outbox struct {
	workload
	server      *database
	database    string
	db          *sql.DB
	first, last int // the numbers of its share of a backlog
}

// withOutboxes runs use with the workload's empty tables.
func (l *lab) withOutboxes(ctx context.Context, w workload, use func([]*outbox) error) (err error) {
	var outboxes []*outbox
	share := w.rows / max(w.sources, 1)
	for i := range max(w.sources, 1) {
		o := &outbox{workload: w, server: l.db, database: l.newName("shop"), first: i*share + 1, last: (i + 1) * share}
		if err := o.create(ctx); err != nil {
			return err
		}
		outboxes = append(outboxes, o)
	}
	err = use(outboxes)
	for _, o := range outboxes {
		if err == nil {
			err = errors.Join(o.db.Close(), execAll(ctx, l.db.admin, "DROP DATABASE "+o.database+l.db.pick(" WITH (FORCE)", "")))
		}
	}
	return err
}

func (o *outbox) create(ctx context.Context) (err error) {
	if err := execAll(ctx, o.server.admin, "CREATE DATABASE "+o.database); err != nil {
		return err
	}
	if o.db, err = o.server.open(o.database); err != nil {
		return err
	}
	o.db.SetMaxIdleConns(writers)
	pick := o.server.pick
	id, payload := pick("UUID", "CHAR(36)"), pick("JSONB", "JSON")
	if o.integerIDs {
		id = "BIGINT"
	}
	if o.textColumn {
		payload = "TEXT"
	}
	err = execAll(ctx, o.db,
		fmt.Sprintf(`CREATE TABLE outbox (id %s PRIMARY KEY, aggregatetype VARCHAR(255), aggregateid VARCHAR(255), type VARCHAR(255), payload %s)`, id, payload),
		`CREATE TABLE orders (id BIGINT, note VARCHAR(255))`,
		o.loader())
	if err != nil || !o.polled {
		return err
	}
	return execAll(ctx, o.db, "ALTER TABLE outbox ADD published_at "+pick("TIMESTAMPTZ", "TIMESTAMP(6) NULL"),
		"CREATE INDEX unpublished ON outbox "+pick("(id) WHERE published_at IS NULL", "(published_at, id)"))
}

// loader returns the procedure that writes a backlog, so that no client takes a core.
func (o *outbox) loader() string {
	pick := o.server.pick
	numbers := func(count int) string {
		if count == 1 {
			return "(SELECT i AS n) s"
		}
		return fmt.Sprintf(pick("generate_series(i, i + %d) n",
			"(WITH RECURSIVE r(n) AS (SELECT i UNION ALL SELECT n + 1 FROM r WHERE n < i + %d) SELECT n FROM r) s"), count-1)
	}
	body := o.insertSQL("n", "n") + " FROM " + numbers(o.perTransaction) + ";"
	if o.noise > 0 {
		body += "INSERT INTO orders SELECT n, REPEAT('x', 200) FROM " + numbers(o.noise) + ";"
	}
	return fmt.Sprintf(pick(
		`CREATE PROCEDURE backlog(low INT, high INT) LANGUAGE plpgsql AS $$ BEGIN
			FOR i IN low..high BY %d LOOP SET LOCAL synchronous_commit = off; %s COMMIT; END LOOP; END $$`,
		`CREATE PROCEDURE backlog(i INT, high INT) WHILE i <= high DO
			START TRANSACTION; %[2]s COMMIT; SET i = i + %[1]d; END WHILE`), o.perTransaction, body)
}

// insertSQL returns the start of a statement that writes a row, given expressions
// for its number and for what makes its id. Ids rise with that, as UUIDv7s do.
func (o *outbox) insertSQL(n, unique string) string {
	pick := o.server.pick
	hash, key := "MD5(CONCAT("+n+"))", fmt.Sprintf("CONCAT('k', %s %% %d)", n, keys)
	id := fmt.Sprintf(pick("CONCAT(LPAD(to_hex(%s), 8, '0'), LEFT(%s, 24))::uuid",
		"BIN_TO_UUID(UNHEX(CONCAT(LPAD(HEX(%s), 8, '0'), LEFT(%s, 24))))"), unique, hash)
	if o.integerIDs {
		id = unique
	}
	payload := fmt.Sprintf("REPLACE(REPLACE(REPLACE('%s', '{n}', CONCAT(%s)), '{key}', %s), '{hash}', %s)", o.payload, n, key, hash)
	if o.server.postgres && !o.textColumn {
		payload += "::jsonb"
	}
	return fmt.Sprintf("INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload) SELECT %s, CONCAT('%s-', %s %% %d), %s, 'order.created', %s",
		id, o.database, n, max(o.topics, 1), key, payload)
}

// probe writes a row that nothing counts.
func (o *outbox) probe(ctx context.Context, serial int) error {
	small := *o
	small.payload = orderPayload
	return execAll(ctx, o.db, small.insertSQL("0", fmt.Sprint(1<<30+serial)))
}

// write empties the tables, and writes one backlog.
func write(ctx context.Context, outboxes []*outbox) error {
	return outboxes[0].server.hurry(ctx, func() error {
		var group errgroup.Group
		for _, o := range outboxes {
			group.Go(func() error {
				return execAll(ctx, o.db, "TRUNCATE outbox", "TRUNCATE orders", fmt.Sprintf("CALL backlog(%d, %d)", o.first, o.last))
			})
		}
		return group.Wait()
	})
}

var seed = maphash.MakeSeed()

// fingerprints returns a hash of what SELECT gives for each row's payload, by the row's number.
func fingerprints(ctx context.Context, outboxes []*outbox) ([]uint64, error) {
	hashes := make([]uint64, 1+outboxes[len(outboxes)-1].last)
	for _, o := range outboxes {
		if err := o.fingerprint(ctx, hashes); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (o *outbox) fingerprint(ctx context.Context, hashes []uint64) error {
	rows, err := o.db.QueryContext(ctx, "SELECT payload FROM outbox")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var payload sql.RawBytes
		if err := rows.Scan(&payload); err != nil {
			return err
		}
		hashes[numberOf(payload)] = maphash.Bytes(seed, payload)
	}
	return rows.Err()
}

func numberOf(payload []byte) int { return int(gjson.GetBytes(payload, "n").Int()) }

// awaitMarks returns once a polled table has no unmarked row, and a later checkpoint has said so. The next
// round writes the very same rows, which a source that resumes would take for those that it has yet to mark.
func (o *outbox) awaitMarks(ctx context.Context) error {
	if !o.polled {
		return nil
	}
	for unmarked := true; unmarked; {
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		if err := o.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM outbox WHERE published_at IS NULL)").Scan(&unmarked); err != nil {
			return err
		}
	}
	return sleep(ctx, sink.Heartbeat+time.Second)
}
