package mysql

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
)

// Measure implements source.Database.
func (db *Database) Measure(ctx context.Context, durable source.Position) (g source.Gauge, err error) {
	p, err := db.decode(durable)
	if err != nil || p.Server != db.server.uuid || p.Place.File == "" { // after a failover it has no place here until it has read on
		return g, err
	}
	files, err := db.conn.query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return g, err
	}
	g.At = ordinal(p.Place)
	next := "" // the file after the checkpoint's
	for row := range files.RowNumber() {
		size, _ := files.GetUint(row, 1)
		end := binlog.Place{File: text(files, row, 0), Offset: size}
		switch g.End = ordinal(end); {
		case g.End <= g.At:
		case end.File == p.Place.File:
			g.Unread += int64(size - p.Place.Offset)
		default:
			if g.Unread += int64(size); next == "" {
				next = end.File
			}
		}
	}
	g.Expires, err = db.expiry(ctx, next)
	return g, err
}

// ordinal orders places, which is all that a Gauge needs.
func ordinal(p binlog.Place) uint64 {
	number, _ := strconv.ParseUint(p.File[strings.LastIndexByte(p.File, '.')+1:], 10, 64)
	return number<<36 + p.Offset
}

// expiry returns when the file before next may be purged. That counts from its last write, which is when next was made.
func (db *Database) expiry(ctx context.Context, next string) (time.Time, error) {
	result, err := db.conn.query(ctx, "SHOW GLOBAL VARIABLES LIKE 'binlog_expire_logs%'")
	if err != nil {
		return time.Time{}, err
	}
	settings := map[string]string{}
	for row := range result.RowNumber() {
		settings[text(result, row, 0)] = text(result, row, 1)
	}
	seconds, _ := strconv.Atoi(settings["binlog_expire_logs_seconds"])
	if seconds == 0 || settings["binlog_expire_logs_auto_purge"] == "OFF" || db.server.host == source.RDS { // which purges by a rule of its own
		return time.Time{}, nil
	}
	lastWrite := time.Now()
	if next != "" {
		d, err := db.dump(ctx, binlog.Place{File: next, Offset: binlog.FirstOffset})
		if err != nil {
			return time.Time{}, err
		}
		defer d.close()
		lastWrite = time.Unix(int64(d.Created()), 0).Add(-db.server.clockLead)
	}
	return lastWrite.Add(time.Duration(seconds) * time.Second), nil
}
