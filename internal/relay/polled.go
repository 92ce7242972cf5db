package relay

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/source"
)

// A digest tells a row from another under the same key, as after a TRUNCATE or a failover. A poll
// would never see that one once it is marked. It is part of the checkpoint format.
type digest [8]byte

func digestOf(row *source.Row, columns []int) (d digest) {
	var sum uint64
	for _, i := range columns {
		sum = 31*sum + xxhash.Sum64(row.Values[i])
	}
	binary.BigEndian.PutUint64(d[:], sum)
	return d
}

// identity returns the columns to digest. A change to any other leaves the event what it was.
func (t *table) identity() []int { return slices.Concat(t.PrimaryKey, t.mapping.Columns()) }

// polledChanges returns the changes for the rows of a poll, which spare all but those that were published.
func (t *table) polledChanges(cleanup checkpoint.Cleanup) (changes []source.Change) {
	var digested []int
	for _, name := range cleanup.Digested {
		digested = append(digested, t.Find(name))
	}
	if slices.Contains(digested, -1) {
		return nil // there is no telling, and a repeat is better than a loss
	}
	published := map[digest]bool{}
	for d := range slices.Chunk(cleanup.Digests, len(digest{})) {
		published[digest(d)] = true
	}
	for some := range slices.Chunk(keysOf(cleanup), rowsAtOnce) {
		change := t.cleanup(some)
		change.Shown, change.Accept = digested, func(row *source.Row) bool { return published[digestOf(row, digested)] }
		changes = append(changes, change)
	}
	return changes
}

// confirm fails if a poll would still find any row that a change was meant for.
func (c *cleaner) confirm(ctx context.Context, t *table, change source.Change) error {
	return persist(ctx, c.log, t, func() error {
		left, err := change.Narrow(ctx, c.editor.Scan)
		if err == nil && len(left.Keys) > 0 {
			return t.undone()
		}
		return err
	})
}
