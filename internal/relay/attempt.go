package relay

import (
	"bytes"
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// An attempt runs a source from its stored checkpoint until something fails.
// It has one reader, one buffer and one writer, and beside them its chores.
type attempt struct {
	*Relay
	plan    *plan
	session sink.Session
	buffer  *buffer
	cleaner *cleaner
	chores  []func(context.Context) error // each runs until it fails

	// While new shards wait for the log.
	postponed bool
	reached   atomic.Pointer[source.Cursor]

	// The reader's.
	base       *checkpoint.Checkpoint // replaced, never changed: the writer holds on to it
	snapshot   source.Snapshot        // of the tables in scanned, for as long as their backfills last
	scanned    []*source.Table
	resumed    bool // whether the snapshot is a later one than the backfills were planned in
	rowEnv     transform.Env
	layouts    map[*source.Table]*layout
	pollEditor source.Editor
	lastRound  []checkpoint.Cleanup // what the last round of polls had cleaned up
	undone     []checkpoint.Cleanup // those, if they have turned out not to hold

	// The writer's.
	stored   []byte
	last     checkpoint.Checkpoint // what stored says
	writeErr error
}

func (a *attempt) run(ctx context.Context) (err error) {
	if a.plan, err = a.inspect(ctx); a.plan != nil {
		defer a.plan.db.Close()
	}
	if err != nil {
		return err
	}
	// Look before claiming: a copy that cannot run must not fence one that can.
	peeked, scan, err := a.survey(ctx, a.plan)
	if err != nil {
		return err
	}
	if a.scanned = scan; !a.caughtUp {
		a.postponeNewShards(peeked)
	}
	if err := a.service.cluster.Confirm(ctx); err != nil {
		return err
	}
	if a.session, a.stored, err = a.Store.Claim(ctx, a.Name); err != nil {
		return err
	}
	defer a.session.Close()
	defer a.closeSnapshot()

	editors, err := a.openEditors(ctx)
	for _, editor := range editors {
		defer editor.Close()
	}
	if err == nil {
		err = a.begin(ctx, peeked)
	}
	if err == nil {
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

// openEditors sets up all that has a connection of its own, and returns those that it has opened.
func (a *attempt) openEditors(ctx context.Context) (opened []source.Editor, err error) {
	open := func() (editor source.Editor) {
		if err == nil {
			if editor, err = a.plan.db.Edit(ctx); err == nil {
				opened = append(opened, editor)
			}
		}
		return editor
	}
	if a.cleaner = newCleaner(a.plan, a.Log); a.plan.cleansUp() {
		a.cleaner.editor = open()
	}
	if a.plan.poll {
		a.pollEditor = open()
	}
	if slices.ContainsFunc(a.plan.tables, func(t *table) bool { return t.options.Retain > 0 }) {
		editor := open()
		a.chores = append(a.chores, func(ctx context.Context) error { return a.prune(ctx, editor) })
	}
	a.chores = append(a.chores, a.gaugeOften)
	if a.postponed {
		a.chores = append(a.chores, a.catchUp)
	} else if len(a.plan.patterns()) > 0 {
		a.chores = append(a.chores, a.watchShards)
	}
	return opened, err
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

	// Before any query for unmarked rows, which would find these again.
	if err := a.cleaner.finish(ctx, state.Cleanups); err != nil {
		return err
	}
	state.Cleanups = nil

	if a.plan.poll || state.Polled {
		state = checkpoint.Checkpoint{Polled: a.plan.poll, Pass: state.Pass}
	}
	if state.Position == nil {
		// Stored first, so that after a crash what Align leaves behind is not taken for an earlier run's.
		state.Position = a.plan.catalog.Origin
		if err := a.commit(ctx, &sink.Batch{}, state); err != nil {
			return err
		}
	}
	if !a.plan.poll && !a.plan.aligned(state) {
		for _, t := range a.plan.added(state) {
			a.Log.Info("first start of a table", zap.Stringer("table", t), zap.Bool("with_existing_rows", slices.Contains(a.scanned, t.Table)))
		}
		if state, a.snapshot, err = a.plan.align(ctx, state, a.scanned); err != nil {
			return err
		}
	}
	state.Patterns = a.plan.patterns()
	a.base = &state
	a.update(func() { a.durable = state.Position })
	return a.commit(ctx, &sink.Batch{}, state)
}

// pump reads and writes until either fails, or a chore does. What was read before
// the reader stopped, for whatever reason, is still written.
func (a *attempt) pump(ctx context.Context) error {
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	writing := context.WithoutCancel(ctx) // the session bounds each call by itself
	cleaning, stopCleaning := context.WithCancel(writing)
	defer stopCleaning()

	a.buffer = newBuffer(a.service.batchLimit, mark{state: a.base})
	a.layouts = map[*source.Table]*layout{}
	a.rowEnv = a.env(reading, a.plan)
	a.rowEnv.Topics, a.rowEnv.Pass = topics{writing, a.session}, a.base.Pass

	var others, cleaner sync.WaitGroup
	for _, chore := range a.chores {
		others.Go(func() { stopReading(chore(reading)) })
	}
	cleaner.Go(func() { stopReading(a.cleaner.run(cleaning)) })
	others.Go(func() {
		a.writeErr = a.write(writing)
		// Without a sink the reader must not keep its snapshot, or hold up the server's shutdown.
		stopReading(a.writeErr)
		a.buffer.close()
	})
	stopReading(a.read(reading))
	a.buffer.close()
	others.Wait()

	a.cleaner.close()
	defer time.AfterFunc(time.Second, stopCleaning).Stop() // the next attempt does what is left
	cleaner.Wait()
	if left := append(a.cleaner.pending(), a.undone...); a.writeErr == nil && !reflect.DeepEqual(left, a.last.Cleanups) && len(left)+len(a.last.Cleanups) > 0 {
		a.last.Cleanups = left
		a.writeErr = a.commit(writing, &sink.Batch{}, a.last)
	}
	// The reader's complaint counts only if the last commit shows that the source was still ours.
	return cmp.Or(a.writeErr, context.Cause(reading))
}

func (a *attempt) read(ctx context.Context) error {
	if a.plan.poll {
		return a.poll(ctx)
	}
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
		if a.postponed {
			defer a.reached.Store(new(at))
		}
		return a.put(ctx, row, mark{state: a.base, cursor: at})
	})
}

// put hands the writer a row, or with nil, progress alone.
func (a *attempt) put(ctx context.Context, row *source.Row, after mark) (err error) {
	var l *layout
	if row != nil {
		if l, err = a.layoutOf(row.Table); err != nil {
			return err
		}
	}
	uncleaned, err := a.buffer.put(l, row, after)
	if uncleaned == 0 || !a.cleaner.expect(uncleaned) {
		return err
	}
	a.buffer.flush()
	return a.cleaner.await(ctx, maxUncleaned/2)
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
