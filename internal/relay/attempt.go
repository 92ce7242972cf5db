package relay

import (
	"bytes"
	"cmp"
	"context"
	"reflect"

	"go.uber.org/zap"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// An attempt runs a source from its stored checkpoint until something fails.
// It has one reader, one buffer and one writer.
type attempt struct {
	*Relay
	plan    *plan
	session sink.Session
	buffer  *buffer

	// The reader's.
	base     *checkpoint.Checkpoint // replaced, never changed: the writer holds on to it
	snapshot source.Snapshot        // of the tables in scanned, for as long as their backfills last
	scanned  []*source.Table
	resumed  bool // whether the snapshot is a later one than the backfills were planned in
	env      transform.Env
	layouts  map[*source.Table]*transform.Mapping

	// The writer's.
	stored   []byte
	flowed   bool // whether it got anywhere, so that its failure is a new one
	writeErr error
}

func (a *attempt) run(ctx context.Context) (err error) {
	if a.plan, err = a.makePlan(ctx); a.plan != nil {
		defer a.plan.db.Close()
		a.warn(a.plan.catalog.Warnings)
	}
	if err != nil {
		return err
	}
	// Look before claiming: a copy that cannot run must not fence one that can.
	peeked, scan, err := a.survey(ctx, a.plan)
	if err != nil {
		return err
	}
	a.scanned = scan
	if a.session, a.stored, err = a.Store.Claim(ctx, a.Name); err != nil {
		return err
	}
	defer a.session.Close()
	defer a.closeSnapshot()

	if err = a.begin(ctx, peeked); err == nil {
		return a.pump(ctx)
	}
	if problem.Lasting(err) {
		// If another copy has moved on meanwhile, the database only seems not to fit the checkpoint.
		if now, peekErr := a.Store.Peek(ctx, a.Name); peekErr == nil && now != nil && !bytes.Equal(now, a.stored) {
			return sink.ErrFenced
		}
	}
	return err
}

func (r *Relay) warn(warnings []*problem.Problem) {
	if !r.warned {
		for _, w := range warnings {
			r.Log.Warn("at risk", fields(w)...)
		}
	}
	r.warned = true
}

// begin leaves a stored checkpoint that follows the configured tables.
func (a *attempt) begin(ctx context.Context, peeked checkpoint.Checkpoint) error {
	state, err := checkpoint.Decode(a.stored)
	if err != nil {
		return err
	}
	if peeked.Position != nil && a.stored == nil {
		return sink.ErrCheckpointLost // this very moment; the next attempt will say what to do
	}
	if !reflect.DeepEqual(state, peeked) {
		if a.scanned, err = a.plan.examine(ctx, state, a.Start); err != nil {
			return err
		}
	}
	for _, topic := range a.plan.topics() {
		if _, err := a.session.Prepare(ctx, topic); err != nil {
			return err
		}
	}

	if state.Position == nil {
		// Stored first, so that after a crash what Align leaves behind is not taken for an earlier run's.
		state.Position = a.plan.catalog.Origin
		if err := a.commit(ctx, &sink.Batch{}, state); err != nil {
			return err
		}
	}
	if !a.plan.aligned(state) {
		for _, t := range a.plan.added(state) {
			a.Log.Info("first start of a table", zap.Stringer("table", t), zap.Bool("with_existing_rows", a.Start != StartNow))
		}
		if state, a.snapshot, err = a.plan.align(ctx, state, a.scanned); err != nil {
			return err
		}
	}
	a.base = &state
	return a.commit(ctx, &sink.Batch{}, state)
}

// pump reads and writes until either fails. What was read before the reader
// stopped, for whatever reason, is still written.
func (a *attempt) pump(ctx context.Context) error {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	writing := context.WithoutCancel(ctx) // the session bounds each call by itself

	a.buffer = newBuffer(a.maxBatch, mark{state: a.base})
	a.layouts = map[*source.Table]*transform.Mapping{}
	a.env = a.plan.env()
	a.env.Topics, a.env.Pass = topics{writing, a.session}, a.base.Pass

	written := make(chan struct{})
	go func() {
		defer close(written)
		a.writeErr = a.write(writing)
		// Without a sink the reader must not keep its snapshot, or hold up the server's shutdown.
		stopReading()
		a.buffer.close()
	}()
	readErr := a.read(reading)
	a.buffer.close()
	<-written
	// The reader's complaint counts only if the last commit shows that the source was still ours.
	return cmp.Or(a.writeErr, readErr)
}

func (a *attempt) read(ctx context.Context) error {
	for len(a.base.Backfills) > 0 {
		if err := a.backfill(ctx); err != nil {
			return err
		}
	}
	a.closeSnapshot()

	streaming := false
	return a.plan.db.Read(ctx, a.base.Position, func(row *source.Row, at source.Cursor) error {
		if !streaming {
			streaming = true
			a.Log.Info("following the log", zap.Stringer("position", at))
			a.setState(Streaming)
		}
		return a.put(row, mark{state: a.base, cursor: at})
	})
}

// put hands the writer a row, or with nil, progress alone.
func (a *attempt) put(row *source.Row, after mark) error {
	if row == nil {
		return a.buffer.put(nil, nil, after)
	}
	mapping := a.layouts[row.Table]
	if mapping == nil {
		var err error
		if mapping, err = a.mapLayout(row.Table); err != nil {
			return err
		}
	}
	return a.buffer.put(mapping, row, after)
}

// mapLayout sets up the mapping for a new layout of a table, in place of the last one's.
func (a *attempt) mapLayout(layout *source.Table) (*transform.Mapping, error) {
	mapping, err := transform.New(layout, a.plan.find(layout.String()).options, a.env)
	if err != nil {
		return nil, err
	}
	for old := range a.layouts {
		if old.String() == layout.String() {
			delete(a.layouts, old)
		}
	}
	a.layouts[layout] = mapping
	return mapping, nil
}

func (a *attempt) closeSnapshot() {
	if a.snapshot != nil {
		a.snapshot.Close()
		a.snapshot = nil
	}
}

// topics lets a mapping, which knows of no context, prepare the session's topics.
type topics struct {
	ctx context.Context
	sink.Session
}

func (t topics) Prepare(topic string) (int, error) { return t.Session.Prepare(t.ctx, topic) }
