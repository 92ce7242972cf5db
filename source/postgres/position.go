package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/jackc/pglogrepl"

	"github.com/cdc/cdc/source"
)

// An lsn is a place in the WAL. It is stored as PostgreSQL spells it.
type lsn pglogrepl.LSN

// lsnSpelling is stricter than pglogrepl, which ignores what follows an LSN.
var lsnSpelling = regexp.MustCompile(`^[[:xdigit:]]{1,8}/[[:xdigit:]]{1,8}$`)

func (l lsn) String() string { return pglogrepl.LSN(l).String() }

func (l lsn) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l *lsn) UnmarshalText(text []byte) error { return (*pglogrepl.LSN)(l).Scan(text) }

// A position is the stored form of a place in the log. Its JSON is part of the checkpoint format.
type position struct {
	System   string `json:"system"`
	Database string `json:"database"`
	Timeline int32  `json:"timeline,omitempty"`
	// LSN is where to start: every transaction that commits there or later is
	// sent. It is zero until the slot exists.
	LSN lsn `json:"lsn,omitempty"`
	// Rows is how many inserts are done of the transaction that commits at LSN.
	Rows int64 `json:"rows,omitempty"`
	// LastEvent is a place after which no transaction has given an event. A
	// promoted standby must have that much, and need not have the rest up to LSN.
	LastEvent lsn `json:"last_event,omitempty"`
	// Messages is the commit from which on log messages count among Rows, or zero if none do.
	Messages lsn `json:"messages,omitempty"`

	// Editing a publication loses rows and leaves no trace in the stream, so the
	// position remembers what changes then.
	Publication string              `json:"publication,omitempty"` // the xmin of its catalog row
	Tables      map[string]followed `json:"tables,omitempty"`
}

// followed is what a position knows of one table.
type followed struct {
	OID        uint32 `json:"oid"`
	Membership uint32 `json:"membership,omitempty"` // the catalog row that puts it in the publication
	// Since is where its first scan ends and the log takes over.
	Since lsn `json:"since,omitempty"`
	// Gone is set for a shard that was dropped: a place after the last rows that the log may have for it.
	Gone lsn `json:"gone,omitempty"`
}

func (db *Database) origin() position {
	return position{System: db.server.system, Database: db.config.Database}
}

// at returns the position at a place that is spelled as Place does it.
func (p position) at(place string) (_ position, ok bool) {
	var start string
	start, p.Rows, ok = source.SplitPlace(place)
	return p, ok && lsnSpelling.MatchString(start) && p.LSN.UnmarshalText([]byte(start)) == nil && p.LSN != 0
}

func (p position) encode() source.Position {
	data, _ := json.Marshal(p) // nothing in it can fail
	return data
}

func (p position) owner() string {
	return fmt.Sprintf("the database %s of the PostgreSQL system %s", p.Database, p.System)
}

// decode returns the position if it is one of this database.
func (db *Database) decode(data source.Position) (position, error) {
	var p position
	here := db.origin()
	if err := json.Unmarshal(data, &p); err != nil || p.System == "" {
		return p, source.Foreign(db.opts.Name, "another kind of database", here.owner())
	}
	if p.System != here.System || p.Database != here.Database {
		return p, source.Foreign(db.opts.Name, p.owner(), here.owner())
	}
	return p, nil
}

// Recognize implements source.Database.
func (db *Database) Recognize(_ context.Context, at source.Position) error {
	_, err := db.decode(at)
	return err
}

// Place spells a position as Seek takes it.
func Place(at source.Position) string {
	var p position
	if json.Unmarshal(at, &p) != nil || p.LSN == 0 {
		return ""
	}
	return cursor{lsn: p.LSN, rows: p.Rows}.String()
}

// A cursor is a position that shares all but its place with others.
type cursor struct {
	base      *position
	lsn       lsn
	rows      int64
	lastEvent lsn
}

func (c cursor) Position() source.Position {
	p := *c.base
	p.LSN, p.Rows, p.LastEvent = c.lsn, c.rows, c.lastEvent
	return p.encode()
}

func (c cursor) String() string { return source.JoinPlace(c.lsn.String(), c.rows) }
