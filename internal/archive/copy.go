package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/sink/kafka"
)

const (
	// A batch becomes one change, with a file for each of its days. One is read while the last is written.
	batchBytes, batchDays = 16 << 20, 400
	// batchesPerTurn is how many a source may copy before the others get their turn.
	batchesPerTurn = 16
)

type batch struct {
	packed   []byte
	byDay    map[int64][]int // where its events start
	sequence int64           // after it
	offsets  history.Marks
}

// catchUp copies all that the topics hold.
func (t *attempt) catchUp(ctx context.Context) error {
	for more := true; more; {
		spans, err := t.survey(ctx, history.Furthest(t.elsewhere, t.manifest.Offsets))
		if err == nil {
			err = t.noteGaps(ctx, spans)
		}
		if err == nil {
			more, err = t.copy(ctx, spans)
		}
		if err != nil {
			return err
		}
	}
	t.gauges.set(t.Source, &backlog{})
	return nil
}

var errTurnOver = errors.New("the turn is over")

// copy reports whether it has left something for another turn.
func (t *attempt) copy(ctx context.Context, spans []kafka.Span) (more bool, err error) {
	if spans = slices.DeleteFunc(spans, func(s kafka.Span) bool { return s.From >= s.To }); len(spans) == 0 {
		return false, nil
	}
	release, err := acquire(ctx, t.turn)
	if err != nil {
		return false, err
	}
	defer release()
	group, ctx := errgroup.WithContext(ctx)
	first := &batch{byDay: map[int64][]int{}, sequence: t.manifest.Sequence, offsets: maps.Clone(t.manifest.Offsets)}
	full, spent := make(chan *batch), make(chan []byte, 2)
	spent <- nil
	group.Go(func() error {
		defer close(full)
		err := t.read(ctx, spans, first, full, spent)
		if more = errors.Is(err, errTurnOver); more {
			return nil
		}
		return err
	})
	group.Go(func() error {
		w := newWriter(history.Warm)
		for b := range full {
			if err := t.write(ctx, w, b); err != nil {
				return err
			}
			spent <- b.packed[:0]
		}
		return nil
	})
	err = group.Wait()
	return more, err
}

func (t *attempt) read(ctx context.Context, spans []kafka.Span, b *batch, full chan<- *batch, spent <-chan []byte) error {
	batches := 0
	hand := func() error {
		select {
		case full <- b:
			b = &batch{packed: <-spent, byDay: map[int64][]int{}, sequence: b.sequence, offsets: maps.Clone(b.offsets)}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := history.Read(ctx, t.reader, spans, func(e *history.Event) error {
		if len(b.packed) > batchBytes/16 && cap(b.packed) < batchBytes { // growing by steps would leave several times that as garbage
			b.packed = slices.Grow(b.packed, batchBytes)
		}
		e.Sequence, b.sequence = b.sequence, advance(b.sequence, e)
		date := e.Time.Truncate(day).Unix()
		b.byDay[date], b.offsets[e.Stream()] = append(b.byDay[date], len(b.packed)), e.Offset+1
		if b.packed = pack(b.packed, e); len(b.packed) < batchBytes && len(b.byDay) < batchDays {
			return nil
		}
		if batches++; batches == batchesPerTurn {
			return errors.Join(errTurnOver, hand())
		}
		return hand()
	})
	if err != nil {
		return err
	}
	for _, span := range spans {
		b.offsets[span.Stream] = span.To // past the transactions' markers too
	}
	return hand()
}

func (t *attempt) write(ctx context.Context, w *writer, b *batch) error {
	c := t.manifest.next()
	c.Sequence, c.Offsets = b.sequence, b.offsets
	var e history.Event
	for _, date := range slices.Sorted(maps.Keys(b.byDay)) {
		for _, start := range b.byDay[date] {
			unpack(b.packed[start:], &e)
			if err := w.add(&e); err != nil {
				return err
			}
		}
		f, data, err := w.finish(&c)
		if err == nil {
			err = t.main.Put(ctx, f.Name, data)
		}
		if c.Files = append(c.Files, f); err != nil {
			return err
		}
	}
	return t.commit(ctx, c)
}
