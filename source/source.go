// Package source says what a database must do for the relay: give committed
// rows in order, from its log or by query, and notice when it no longer can.
package source

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cdc/cdc/internal/problem"
)

// A Position is a place in a database's log, along with all that is needed to
// read on from there. It is JSON that only its own kind of Database understands.
type Position = json.RawMessage

// A Cursor is a Position that has not been encoded yet: there is one for every
// row, and few are ever stored. It does not change once it has been emitted.
type Cursor interface {
	Position() Position
	// String spells the place as the database's users know it.
	String() string
}

// Emit takes a row and the place just after it. A nil row is progress alone.
type Emit func(*Row, Cursor) error

// A Source gives rows in commit order.
type Source interface {
	// Read emits all that follows from, until ctx ends or something fails. It
	// emits progress as soon as it is reading.
	Read(ctx context.Context, from Position, emit Emit) error
	// Release lets the database forget what precedes a position, which must be
	// durable. It may be called while Read is running, and does not wait.
	Release(Position) error
}

// A Database is a connection to the database of one source. Apart from Release and Measure,
// its methods are called one at a time, and Inspect comes first.
type Database interface {
	Source

	// Inspect checks the server, the account and the tables, and reports all
	// that is wrong with them. The catalog has what it could find regardless.
	Inspect(context.Context) (*Catalog, error)
	// Ignore takes a table out of the catalog.
	Ignore(*Table)
	// Recognize fails if the position was taken in another database.
	Recognize(context.Context, Position) error
	// Verify fails if the log cannot supply all that follows the position, or
	// for nil, if a first start is not possible. It changes nothing.
	Verify(context.Context, Position) error
	// Align returns a position that follows exactly the tables of the catalog.
	// Those that are new to it are followed from now on, and the snapshot holds
	// what the ones in scan had until then. It is nil if scan is empty.
	Align(ctx context.Context, from Position, scan []*Table) (Position, Snapshot, error)
	// Snapshot returns the tables as they are now.
	Snapshot(ctx context.Context, tables []*Table) (Snapshot, error)

	// Unread passes each the rows that the log has after a position, at least up to the last
	// commit that a query could have seen. It does not disturb the source's owner.
	Unread(ctx context.Context, from Position, each func(*Row) error) error
	// Measure holds a position against the log. It may be called while Read or a scan is running.
	Measure(ctx context.Context, durable Position) (Gauge, error)

	// Edit opens a connection for polling or clean-up.
	Edit(context.Context) (Editor, error)
	// List returns the tables that a pattern could stand for. It needs no Inspect.
	List(context.Context) ([]Listed, error)

	// Seek returns the position for a place that a user has spelled, and changes
	// nothing. From the old one, which may be nil, it keeps what is still awaited there.
	Seek(ctx context.Context, old Position, place string) (Position, error)
	// Owned names what the source keeps in the database, and Forget drops it.
	Owned() []string
	Forget(context.Context) error

	Close()
}

// A Snapshot is a consistent view of some tables. It holds locks that a migration
// would wait for, so a scan fails with ErrYielded as soon as one does. After an
// error it can only be closed.
type Snapshot interface {
	Scan(ctx context.Context, scan Scan, each func(*Row) error) error
	Close()
}

// A Catalog is what a database says of itself.
type Catalog struct {
	Server string // its make and version
	Zone   string // its default time zone, or "" if that is UTC
	// Tables has the tables that were found for each configured name or pattern.
	Tables [][]*Table
	// Origin is the position of a source that has not started: it only identifies the database.
	Origin Position
	// Warnings are risks that do not keep the source from running.
	Warnings []*problem.Problem
}

// A Gauge is how a position stands to the log.
type Gauge struct {
	At, End  uint64 // the position and the log's end, as numbers that only say which comes first
	Unread   int64  // the bytes between them
	Retained *int64 // the bytes that the database keeps for the source's sake, if it does so
	// Expires is when the database may discard what follows the position, or zero if it has no such time.
	Expires time.Time
}
