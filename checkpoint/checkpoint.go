// Package checkpoint is what a source stores in order to resume, and its format.
//
// A checkpoint is never ahead of what the sink has made durable: it is stored
// with the records that lead up to it, or after them.
package checkpoint

import (
	"encoding/json"

	"github.com/cdc/cdc/internal/problem"
)

// Version is the format that this build writes. It covers the databases'
// positions too. Every later build must read it.
const Version = 1

// A State says whether a source may run.
type State string

// The states.
const (
	Active    State = ""
	Resetting State = "resetting" // `cdc checkpoint reset` is at work, or was interrupted
	Removed   State = "removed"   // by `cdc remove`
)

// A Checkpoint is how far one source has come.
type Checkpoint struct {
	Version  int             `json:"version"`
	State    State           `json:"state,omitempty"`
	Position json.RawMessage `json:"position,omitempty"`
	// Tables are those that Position follows. Any other has its first start ahead.
	Tables []string `json:"tables,omitempty"`
	// Backfills are the scans to finish, in this order, before the log is read.
	Backfills []Backfill `json:"backfills,omitempty"`
	// Patterns are those that Tables were found by. A table that is new under one of them is a new shard.
	Patterns []string `json:"patterns,omitempty"`
	// Polled is set for a source that polls. Its Position only identifies the database.
	Polled bool `json:"polled,omitempty"`
	// Cleanups are the rows that are published, and may not be marked or deleted yet.
	Cleanups []Cleanup `json:"cleanups,omitempty"`
	// Pass holds the digests of rows too large to publish, which a user has chosen to go past.
	Pass []string `json:"pass,omitempty"`
}

// A Backfill is the progress of publishing the rows that a table had at its first start.
type Backfill struct {
	Table string   `json:"table"`
	Order []string `json:"order,omitempty"` // the columns of the two keys
	// After is the key of the last row that was published, if any.
	After [][]byte `json:"after,omitempty"`
	// Through is the key of the last row to publish. It keeps a resumed scan
	// from taking in rows that the log will bring.
	Through [][]byte `json:"through,omitempty"`
	Rows    int64    `json:"rows"`
}

// Encode returns c in the current format.
func (c Checkpoint) Encode() ([]byte, error) {
	c.Version = Version
	return json.Marshal(c)
}

// Decode reads a checkpoint in any format up to the current one. Nil, which is
// what a source has before its first start, gives the zero value.
func Decode(data []byte) (Checkpoint, error) {
	if data == nil {
		return Checkpoint{}, nil
	}
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version > Version {
		return Checkpoint{}, problem.New("the checkpoint has format %d, and this cdc reads up to %d", header.Version, Version).
			WithFix("run the newer cdc that wrote it")
	}
	var c Checkpoint
	if err := json.Unmarshal(data, &c); err != nil || !c.valid() {
		return Checkpoint{}, problem.New("the checkpoint is damaged, or was not written by cdc").
			WithFix("let nothing else write to the checkpoint topic, and run `cdc checkpoint reset`")
	}
	return c, nil
}

func (c Checkpoint) valid() bool {
	for _, b := range c.Backfills {
		if b.After != nil && len(b.After) != len(b.Order) || b.Through != nil && len(b.Through) != len(b.Order) {
			return false
		}
	}
	for _, cleanup := range c.Cleanups {
		if _, ok := cleanup.unpack(); !ok {
			return false
		}
	}
	return c.Version > 0 && (c.State == Resetting || c.State == Removed || c.State == Active && c.Position != nil)
}
