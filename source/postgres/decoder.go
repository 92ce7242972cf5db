package postgres

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdc/cdc/source"
)

// A decoder turns the replication stream into rows and cursors. It reads the
// messages that come with every row in place, and leaves the rest to pglogrepl.
type decoder struct {
	name      string
	emit      source.Emit
	watched   map[uint32]*table
	relations map[uint32]*relation // of the watched tables, as last described
	domains   map[uint32]uint32    // to their base types

	messages       map[string]*source.Table // by prefix
	onStrayMessage func(prefix string)
	spelledLSN     []byte

	at cursor // only moves forward

	open   bool // whether a transaction has begun
	commit lsn  // where it commits
	rows   int64
	row    source.Row
}

// A relation is one layout of a watched table.
type relation struct {
	table *source.Table
	since lsn
	speller
}

var (
	errMalformed    = errors.New("PostgreSQL sent a malformed replication message")
	errShuttingDown = errors.New("PostgreSQL is shutting down, or has not heard from cdc for a while")
)

func newDecoder(name string, tables []*table, from position, emit source.Emit) *decoder {
	d := &decoder{
		name: name, emit: emit,
		at:      cursor{base: &from, lsn: from.LSN, rows: from.Rows, lastEvent: cmp.Or(from.LastEvent, from.LSN)},
		watched: map[uint32]*table{}, relations: map[uint32]*relation{}, domains: map[uint32]uint32{},
	}
	for name, f := range from.Tables {
		if f.Gone != 0 {
			d.watched[f.OID] = &table{Table: source.Named(name), oid: f.OID}
		}
	}
	for _, t := range tables {
		d.watched[t.oid] = t // by OID, which a rename keeps
	}
	return d
}

func (d *decoder) progress() error { return d.emit(nil, d.at) }

// advance moves to a place between transactions.
func (d *decoder) advance(to lsn) error {
	if to <= d.at.lsn {
		return nil
	}
	d.at.lsn, d.at.rows = to, 0
	return d.progress()
}

// decode takes the body of one CopyData message.
func (d *decoder) decode(data []byte) error {
	if len(data) == 0 {
		return errMalformed
	}
	switch data[0] {
	case pglogrepl.XLogDataByteID:
		x, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil || len(x.WALData) == 0 {
			return errMalformed
		}
		return d.decodeChange(x.WALData, x.ServerTime)
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		return d.keepalive(data[1:])
	}
	return nil
}

func (d *decoder) keepalive(body []byte) error {
	message, err := pglogrepl.ParsePrimaryKeepaliveMessage(body)
	switch end := lsn(message.ServerWALEnd); {
	case err != nil || d.open: // in a transaction, it may already point past the rows to come
		return err
	case message.ReplyRequested:
		// A server that hears from us every second asks only when it wants to shut
		// down. It would wait for the next checkpoint, so hanging up is quicker.
		return errShuttingDown
	case d.at.rows > 0 && end > d.at.lsn:
		return d.misfit(end)
	default:
		d.row.Behind = false // until a row says otherwise
		return d.advance(end)
	}
}

func (d *decoder) misfit(next lsn) error {
	return source.Gap(d.name, "the log goes on at %v, which does not fit the checkpoint at %v", next, d.at)
}

func (d *decoder) decodeChange(message []byte, sent time.Time) error {
	switch body := message[1:]; pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeBegin:
		return d.begin(body)
	case pglogrepl.MessageTypeInsert:
		d.row.Behind = sent.Sub(d.row.Committed) > source.BehindAfter // both by the server's clock
		return d.insert(body)
	case pglogrepl.MessageTypeMessage:
		d.row.Behind = sent.Sub(d.row.Committed) > source.BehindAfter
		return d.message(body)
	case pglogrepl.MessageTypeCommit:
		var commit pglogrepl.CommitMessage
		if commit.Decode(body) != nil || !d.open {
			return errMalformed
		}
		d.open = false
		return d.advance(lsn(commit.TransactionEndLSN))
	case pglogrepl.MessageTypeRelation, pglogrepl.MessageTypeType:
		return d.describe(message)
	}
	return nil // a ready-made publication may send updates and deletes too
}

func (d *decoder) begin(body []byte) error {
	var begin pglogrepl.BeginMessage
	if begin.Decode(body) != nil || d.open {
		return errMalformed
	}
	d.open, d.commit, d.rows = true, lsn(begin.FinalLSN), 0
	if d.commit < d.at.lsn || d.at.rows > 0 && d.commit != d.at.lsn {
		return d.misfit(d.commit)
	}
	d.row.Committed, d.row.Transaction = begin.CommitTime, begin.Xid
	return nil
}

func (d *decoder) insert(body []byte) error {
	const header = 4 + 1 + 2 // the relation, 'N', the number of columns
	if !d.open || len(body) < header {
		return errMalformed
	}
	if !d.count() {
		return nil
	}
	oid := binary.BigEndian.Uint32(body)
	r := d.relations[oid]
	if r == nil && d.watched[oid] == nil || r != nil && d.commit < r.since {
		return nil
	}
	if r == nil || int(binary.BigEndian.Uint16(body[5:])) != len(r.types) || !d.readTuple(body[header:], len(r.types)) {
		return errMalformed
	}
	if err := r.respell(d.row.Values); err != nil {
		return err
	}
	return d.emitRow(r.table)
}

// count moves past an insert, and reports whether it is new. Every one counts,
// watched or not, so that the configuration cannot shift a stored count.
func (d *decoder) count() bool {
	if d.rows++; d.rows <= d.at.rows && d.commit == d.at.lsn {
		return false
	}
	d.at.lsn, d.at.rows = d.commit, d.rows
	return true
}

func (d *decoder) emitRow(t *source.Table) error {
	d.row.Table, d.at.lastEvent = t, d.commit
	return d.emit(&d.row, d.at)
}

// readTuple points the row's values into tuple. An insert has every value whole, as text.
func (d *decoder) readTuple(tuple []byte, columns int) bool {
	d.row.Values = d.row.Values[:0]
	for range columns {
		var value []byte
		switch {
		case len(tuple) >= 1 && tuple[0] == pglogrepl.TupleDataTypeNull:
			tuple = tuple[1:]
		case len(tuple) >= 5 && tuple[0] == pglogrepl.TupleDataTypeText:
			end := 5 + int64(binary.BigEndian.Uint32(tuple[1:]))
			if end > int64(len(tuple)) {
				return false
			}
			value, tuple = tuple[5:end], tuple[end:]
		default:
			return false
		}
		d.row.Values = append(d.row.Values, value)
	}
	return len(tuple) == 0
}

// describe takes a Relation message, or a Type message that precedes one.
func (d *decoder) describe(data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // pglogrepl panics on a message that is cut short
			err = fmt.Errorf("%w: %v", errMalformed, cause)
		}
	}()
	message, err := pglogrepl.Parse(data)
	switch m := message.(type) {
	case *pglogrepl.TypeMessage: // for a domain it names the base type; "" is pg_catalog
		if base, known := pgtype.NewMap().TypeForName(m.Name); known && m.Namespace == "" {
			d.domains[m.DataType] = base.OID
		}
	case *pglogrepl.RelationMessage:
		if t := d.watched[m.RelationID]; t != nil {
			d.relations[t.oid] = d.relationOf(t, m)
		}
	}
	return err
}

func (d *decoder) relationOf(t *table, m *pglogrepl.RelationMessage) *relation {
	r := &relation{table: &source.Table{Schema: t.Schema, Name: t.Name}, since: d.at.base.Tables[t.String()].Since}
	for _, c := range m.Columns {
		typ := c.DataType
		if base, isDomain := d.domains[typ]; isDomain {
			typ = base
		}
		r.types = append(r.types, typ)
		r.table.Columns = append(r.table.Columns, source.Column{Name: c.Name, Kind: kindOf(typ)})
	}
	return r
}
