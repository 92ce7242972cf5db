package postgres

import (
	"context"
	"errors"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// Verify implements source.Database. PostgreSQL itself reports few gaps: given a
// position that it cannot serve, it mostly starts somewhere else.
func (db *Database) Verify(ctx context.Context, from source.Position) error {
	at := db.origin()
	if from != nil {
		var err error
		if at, err = db.decode(from); err != nil {
			return err
		}
	}
	s, err := db.readSlot(ctx)
	if err != nil {
		return err
	}
	p, err := db.readPublication(ctx)
	if err != nil {
		return err
	}
	if at.LSN == 0 {
		return errors.Join(db.checkFirstStart(s, p, from != nil), db.checkPublication(ctx, p))
	}

	conn, at, err := db.replicate(ctx, db.replicationConfig(), at)
	if err != nil {
		return err
	}
	hangUp(conn)
	if s.active {
		s.confirmed = 0 // its reader may have moved on since the checkpoint was read; Read looks again
	}
	if err := db.checkSlot(s, at); err != nil {
		return err
	}
	return errors.Join(db.checkUnchanged(p, at, db.tables), db.checkPublication(ctx, p))
}

// checkFirstStart looks at a slot that is there before the source has a place
// in the log. That is expected if it is ready-made, or a start was interrupted.
func (db *Database) checkFirstStart(s slot, p publication, interrupted bool) error {
	switch {
	case !s.exists:
		return nil
	case db.opts.Slot == "" && !interrupted:
		return problem.New("the slot %s exists, but the source has no checkpoint: it has run before, and its checkpoint is lost", db.slot).
			WithFix("run `cdc checkpoint reset %s --from %v` to go on from the slot, which may repeat the last events; "+
				"if the slot was made for cdc by hand, set `slot: %s`", db.opts.Name, s.confirmed, db.slot)
	case s.lost:
		return db.checkSlot(s, position{})
	case !p.exists:
		return problem.New("the slot %s exists and the publication %s does not, so the slot could not be read", db.slot, db.publication).
			WithFix("set `publication` to the one that the slot was used with, or drop the slot")
	}
	return nil
}

// recheck looks, while the log is being read, for what loses rows without a trace in it.
func (db *Database) recheck(ctx context.Context, at position) error {
	var tables []*table
	for _, was := range db.tables {
		t, err := db.findTable(ctx, was.String())
		if t == nil && problem.Lasting(err) && source.Covered(db.opts.names(), was.Table) {
			continue // a shard may go
		} else if err != nil {
			return err
		}
		tables = append(tables, t)
	}
	p, err := db.readPublication(ctx)
	if err != nil {
		return err
	}
	return db.checkUnchanged(p, at, tables)
}
