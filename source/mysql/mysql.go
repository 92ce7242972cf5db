// Package mysql reads committed inserts from the binlog of MySQL 8.0 and later.
package mysql

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/source"
)

// Options describes one source.
type Options struct {
	Name     string
	URL      string
	Password string // if it is not in the URL
	Tables   []TableOptions
	// WithoutLog is for a source that only queries, and so needs no binlog.
	WithoutLog bool
	Log        *zap.Logger
}

func (o Options) names() (names []string) {
	for _, t := range o.Tables {
		names = append(names, t.Name)
	}
	return names
}

// TableOptions describes one table, or all that match a pattern.
type TableOptions struct {
	Name string
	// Layouts gives the names of the columns, in order, after the schema change
	// at some place in the binlog. It is for when the log cannot tell.
	Layouts map[string][]string
}

// A Database is a connection to MySQL.
type Database struct {
	opts   Options
	target target
	conn   *conn // for short queries; the binlog and scans get their own

	server server   // set by Inspect
	tables []*table // set by Inspect, without those that are missing
}

var _ source.Database = (*Database)(nil)

// Open connects to the source's database.
func Open(ctx context.Context, opts Options) (*Database, error) {
	db := &Database{opts: opts}
	var err error
	if db.target, err = parseURL(opts.URL, opts.Password); err != nil {
		return nil, err
	}
	if db.conn, err = db.dial(ctx, 15*time.Second); err != nil {
		return nil, err
	}
	return db, nil
}

// Release implements source.Source. MySQL keeps its binlog for a set time, whoever has read it.
func (*Database) Release(source.Position) error { return nil }

// Owned implements source.Database. A source keeps nothing in MySQL.
func (*Database) Owned() []string { return nil }

// Forget implements source.Database.
func (*Database) Forget(context.Context) error { return nil }

// Close implements source.Database.
func (db *Database) Close() { db.conn.close() }
