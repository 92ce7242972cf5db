package mysql

import (
	"encoding/json"
	"fmt"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
	"github.com/cdc/cdc/source/mysql/column"
)

// A position is a place between two transactions. Its JSON is part of the
// checkpoint format. Copies share Tables and Prepared, so those are replaced
// and never changed.
type position struct {
	Database string `json:"database"`
	point
	Created uint32 `json:"created,omitempty"` // when the place's file was made

	// Rows is how many rows are done of the next transaction, whose GTID is
	// Within. Only those of Tables count.
	Rows   int64       `json:"rows,omitempty"`
	Within binlog.GTID `json:"within,omitzero"`

	Tables   map[string]followed `json:"tables,omitempty"`
	Prepared []prepared          `json:"prepared,omitempty"`
}

// A point divides the transactions into those before it and those after. On its
// own server the place does that, and on any other the GTIDs.
type point struct {
	Server   string       `json:"server"`
	Place    binlog.Place `json:"place,omitzero"`
	HasGTIDs bool         `json:"has_gtids,omitempty"`
	// After a first start, GTIDs may lack a few that were committing, until the next file lists them.
	GTIDs binlog.Set `json:"gtids,omitzero"`
}

func (p point) started() bool { return p.Place.File != "" || p.HasGTIDs }

// covers reports whether a transaction, which ends at a place on some server, comes before p.
func (p *point) covers(server string, end binlog.Place, gtid binlog.GTID) bool {
	if server == p.Server {
		return end.Compare(p.Place) <= 0
	}
	return p.GTIDs.Has(gtid)
}

// passed reports whether all that comes before another point comes before p too.
func (p *point) passed(other *point) bool {
	if p.Server == other.Server {
		return p.Place.Compare(other.Place) >= 0
	}
	return p.GTIDs.Includes(other.GTIDs)
}

// followed is what a position knows of one table.
type followed struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
	// Columns names what a stock binlog only numbers.
	Columns []column.Definition `json:"columns"`
	// Stale is the place of a schema change that Columns does not reflect yet.
	Stale string `json:"stale,omitempty"`
	// Edited is set if the changes were plain enough to be made to Columns. Those
	// that they defined lack their Type.
	Edited bool `json:"edited,omitempty"`
	// Since is where the log takes over from the first scan of a table that was added later.
	Since *point `json:"since,omitempty"`
	// Gone is set for a shard that was dropped: a point after the last rows that the log may have for it.
	Gone *point `json:"gone,omitempty"`
}

// prepared is an XA transaction that has rows to publish if it commits.
type prepared struct {
	XID string `json:"xid"`
	origin
}

// An origin is where to read a transaction again.
type origin struct {
	Server string       `json:"server"`
	Start  binlog.Place `json:"start"` // at or before its first event
	GTID   binlog.GTID  `json:"gtid,omitzero"`
}

func (db *Database) origin() *position {
	return &position{Database: db.target.database, point: point{Server: db.server.uuid}}
}

func (p *position) owner() string {
	return fmt.Sprintf("the database %s of the MySQL server %s", p.Database, p.Server)
}

func (db *Database) decode(data source.Position) (*position, error) {
	p := &position{}
	if err := json.Unmarshal(data, p); err != nil || p.Server == "" {
		return nil, source.Foreign(db.opts.Name, "another kind of database", db.origin().owner())
	}
	return p, nil
}

// Position and String make a position, once it is no longer changed, a source.Cursor.
func (p *position) Position() source.Position {
	data, _ := json.Marshal(p) // nothing in it can fail
	return data
}

func (p *position) String() string {
	if p.Place.File == "" {
		return p.GTIDs.String()
	}
	return source.JoinPlace(p.Place.String(), p.Rows)
}

// Place spells a position as Seek takes it.
func Place(at source.Position) string {
	var p position
	if json.Unmarshal(at, &p) != nil {
		return ""
	}
	return p.String()
}

// A rowCursor is the place after a row of the transaction that follows a position.
type rowCursor struct {
	before *position
	within binlog.GTID
	rows   int64
}

func (c *rowCursor) position() *position {
	p := *c.before
	p.Within, p.Rows = c.within, c.rows
	return &p
}

func (c *rowCursor) Position() source.Position { return c.position().Position() }
func (c *rowCursor) String() string            { return c.position().String() }
