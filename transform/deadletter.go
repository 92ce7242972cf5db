package transform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

const (
	deadLetterVersion = 1

	// The headers of a dead letter that is cut into several records.
	chunkHeader  = "chunk" // counts from 1
	chunksHeader = "chunks"
)

// A DeadLetter is a row that could not be published, and the reason why.
type DeadLetter struct {
	Version   int             `json:"version"`
	Source    string          `json:"source"`
	Table     string          `json:"table"`
	Position  string          `json:"position"`
	EventID   string          `json:"event_id,omitempty"`
	Reason    problem.Problem `json:"reason"`
	Committed time.Time       `json:"committed"`
	Row       []Cell          `json:"row"`
}

// A Cell is one value of a dead letter's row. At most one of Value, Base64 and Omitted is set, and none for NULL.
type Cell struct {
	Column  string      `json:"column"`
	Kind    source.Kind `json:"kind"`
	Value   *string     `json:"value"`
	Base64  []byte      `json:"base64,omitempty"`  // what is not UTF-8 text
	Omitted int         `json:"omitted,omitempty"` // the length of a value that was left out
}

// NewCell returns the cell for a copy of a value.
func NewCell(column string, kind source.Kind, value []byte) Cell {
	if value != nil && isText(kind, value) {
		return Cell{Column: column, Kind: kind, Value: new(string(value))}
	}
	return Cell{Column: column, Kind: kind, Base64: bytes.Clone(value)}
}

// String spells the value for people.
func (c Cell) String() string {
	switch {
	case c.Omitted > 0:
		return fmt.Sprintf("(%d bytes, left out)", c.Omitted)
	case c.Value != nil:
		return *c.Value
	case c.Base64 != nil:
		return fmt.Sprintf("0x%x", c.Base64)
	}
	return "(null)"
}

// Bytes returns the value as the row had it, or nil if it was NULL or is omitted.
func (c Cell) Bytes() []byte {
	if c.Value != nil {
		return []byte(*c.Value)
	}
	return c.Base64
}

// ErrIncomplete means that a dead letter lacks some of its chunks.
var ErrIncomplete = errors.New("the dead letter lacks some of its chunks")

// ParseDeadLetter reads the dead letter that records starts with, and returns
// the records after it. It does so with an error too, so that a caller can go
// on: without transactions, a dead letter may break off and then come again.
func ParseDeadLetter(records []sink.Record) (letter *DeadLetter, rest []sink.Record, err error) {
	document, rest, err := joinChunks(records)
	if err != nil {
		return nil, rest, err
	}
	// Another version may give the other members other types, so its number is judged first.
	letter = new(DeadLetter)
	err = json.Unmarshal(document, letter)
	switch {
	case letter.Version > deadLetterVersion:
		return nil, rest, problem.New("the dead letter has version %d, and this cdc reads version %d", letter.Version, deadLetterVersion).
			WithFix("use the release of cdc that wrote it, or a later one")
	case err != nil:
		return nil, rest, fmt.Errorf("not a dead letter: %w", err)
	case letter.Version != deadLetterVersion:
		return nil, rest, errors.New("not a dead letter: it has no valid version")
	}
	return letter, rest, nil
}

func joinChunks(records []sink.Record) (document []byte, rest []sink.Record, err error) {
	if len(records) == 0 {
		return nil, nil, ErrIncomplete
	}
	first := records[0]
	count := header(first, chunksHeader)
	if count == "" {
		return first.Value, records[1:], nil
	}
	for i, r := range records {
		number := strconv.Itoa(i + 1)
		if header(r, chunkHeader) != number || header(r, chunksHeader) != count || !bytes.Equal(r.Key, first.Key) {
			return nil, records[max(i, 1):], ErrIncomplete
		}
		document = append(document, r.Value...)
		if number == count {
			return document, records[i+1:], nil
		}
	}
	return nil, nil, ErrIncomplete
}

func header(r sink.Record, name string) string { return string(r.Header(name)) }

// AsRow returns the row as its source gave it, or an error if values of it were left out.
func (d *DeadLetter) AsRow() (*source.Row, error) {
	row := &source.Row{Table: source.Named(d.Table), Committed: d.Committed}
	for _, c := range d.Row {
		if c.Omitted > 0 {
			return nil, problem.New("the value of %s was left out, as the row was too large", c.Column).
				WithFix("write the event again in a smaller form, and discard this")
		}
		if c.Kind == source.JSON && len(c.Bytes()) > 0 && !json.Valid(c.Bytes()) {
			c.Kind = source.Text // only a database vouches for its JSON
		}
		row.Table.Columns = append(row.Table.Columns, source.Column{Name: c.Column, Kind: c.Kind})
		row.Values = append(row.Values, c.Bytes())
	}
	return row, nil
}

// Chunk reports whether a record of a dead letter is its first, and whether it is its last.
func Chunk(r sink.Record) (first, last bool) {
	number := header(r, chunkHeader)
	return number == "" || number == "1", number == header(r, chunksHeader)
}
