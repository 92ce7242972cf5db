package eventsource

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/internal/dialect"
	"github.com/cdc/cdc/sdk/outbox"
)

// TableOptions describes an event table. The zero value is for that of [outbox.PostgresTable].
type TableOptions struct {
	Table   string
	Columns outbox.Columns
	// Order names the integer that grows with each row. It is "id" by default.
	Order string
}

type table struct {
	db           *sql.DB
	query, count string
}

// PostgresTable returns the source for an event table that keeps its rows. Give it an index on the key and the order.
func PostgresTable(db *sql.DB, opts TableOptions) Source { return newTable(db, dialect.Postgres, opts) }

// MySQLTable is [PostgresTable] for MySQL. A DATETIME is read in the session's zone.
func MySQLTable(db *sql.DB, opts TableOptions) Source { return newTable(db, dialect.MySQL, opts) }

func newTable(db *sql.DB, d dialect.Dialect, opts TableOptions) table {
	c, order := opts.Columns.WithDefaults(), d.Quote(cmp.Or(opts.Order, "id"))
	optional := func(name string) string {
		if name == outbox.None {
			return "NULL"
		}
		return d.Quote(name)
	}
	// As a number, a time depends on no setting of the driver.
	micros := fmt.Sprintf(d.Pick("(extract(epoch FROM %s) * 1000000)::bigint", "CAST(UNIX_TIMESTAMP(%s) * 1000000 AS SIGNED)"), d.Quote(c.Time))
	where := fmt.Sprintf(" FROM %s WHERE %s = %s AND %s ", d.Quote(cmp.Or(opts.Table, outbox.DefaultTable)), d.Quote(c.Key), d.Param(1), order)
	key := d.Pick("NULL", d.Quote(c.Key)) // MySQL's = may ignore case and accents
	columns := strings.Join([]string{order, d.Quote(c.ID), d.Quote(c.Type), optional(c.SchemaVersion), micros, d.Quote(c.Payload), key, optional(c.Tags)}, ", ")
	limit := d.Pick("$2::bigint", "?")
	return table{db, "SELECT " + columns + where + "> " + limit + " ORDER BY " + order, "SELECT count(*)" + where + "<= " + limit}
}

// resume reads a position, which is a row's order and how many there were up to it. If
// there are more now, one has committed after later ones. If there are fewer, all are read again.
func (t table) resume(ctx context.Context, r Request) (after, count int64, err error) {
	var now int64
	if _, none := fmt.Sscan(r.After, &after, &count); none == nil {
		err = t.db.QueryRowContext(ctx, t.count, r.Key, after).Scan(&now)
	}
	if count > 0 && now > count {
		return 0, 0, errStale
	} else if count == 0 || now != count {
		return math.MinInt64, 0, err
	}
	return after, count, err
}

func (t table) Events(ctx context.Context, r Request) iter.Seq2[Entry, error] {
	return failable(func(yield func(Entry) bool) error {
		after, count, err := t.resume(ctx, r)
		if err != nil {
			return err
		}
		rows, err := t.db.QueryContext(ctx, t.query, r.Key, after)
		if err != nil {
			return err
		}
		defer rows.Close()
		var (
			e                  Entry
			version, key, tags sql.NullString
			micros             int64
			payload            []byte
		)
		for rows.Next() {
			if err := rows.Scan(&e.Position, &e.ID, &e.Type, &version, &micros, &payload, &key, &tags); err != nil {
				return err
			}
			e.SchemaVersion, e.Timestamp, e.Key, e.Tags = cmp.Or(version.String, "1.0"), time.UnixMicro(micros).UTC(), r.Key, event.SplitTags(tags.String)
			if e.Payload = payload; payload == nil {
				e.Payload = []byte("null")
			}
			count++
			if e.Position += " " + strconv.FormatInt(count, 10); (!key.Valid || key.String == r.Key) && !yield(e) {
				return nil
			}
		}
		return rows.Err()
	})
}
