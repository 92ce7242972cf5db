package relay

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// These tests are about when things happen, and about interleavings that real
// servers do not give on demand. So they run on fakes, in synctest's time.

var outbox = &source.Table{Schema: "shop", Name: "outbox", Columns: []source.Column{
	{Name: "id", Kind: source.Text}, {Name: "type", Kind: source.Text}, {Name: "payload", Kind: source.JSON},
}}

// A count is a position: how many entries of the fake log are done.
type count int

func (c count) Position() source.Position { return json.RawMessage(c.String()) }
func (c count) String() string            { return strconv.Itoa(int(c)) }

type history struct {
	log      []*source.Row // nil is progress alone
	stored   []byte
	batches  []int // the number of records in each commit that had any
	released int
	claims   int
	fenced   int // the number of the last claim that another copy has displaced
	emitted  int
}

// A world is a database and a store.
type world struct {
	source.Database
	sink.Store

	mu sync.Mutex
	history

	appended chan struct{}
	onCommit func() (store bool, err error)
	onVerify func() error
	onRead   func() error
	// rivalLives is how long the copy that fences this one goes on.
	rivalLives time.Duration
	stop       func() error
	relay      *Relay
}

func start(t *testing.T, prepare func(*world)) *world {
	w := &world{appended: make(chan struct{}, 1)}
	w.setCheckpoint(0)
	prepare(w)
	w.relay = New(Options{
		Name: "shop", Tables: []TableOptions{{}}, Store: w, Log: zap.NewNop(),
		Open: func(context.Context) (source.Database, error) { return database{w}, nil },
	})
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- NewService([]*Relay{w.relay}).Run(ctx, alone{}) }()
	w.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() { _ = w.stop() })
	synctest.Wait()
	return w
}

func (*world) Check(context.Context, string, []string) error { return nil }

func (w *world) setCheckpoint(at count) {
	w.stored, _ = checkpoint.Checkpoint{Position: at.Position(), Tables: []string{outbox.String()}}.Encode()
}

// now returns what has happened so far.
func (w *world) now() history {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.history
}

func (w *world) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) position() int {
	c, _ := checkpoint.Decode(w.now().stored)
	n, _ := strconv.Atoi(string(c.Position))
	return n
}

func (w *world) write(n int, row *source.Row) {
	w.change(func() { w.log = append(w.log, slices.Repeat([]*source.Row{row}, n)...) })
	select {
	case w.appended <- struct{}{}:
	default:
	}
	synctest.Wait()
}

func event(size int, behind bool) *source.Row {
	return &source.Row{Table: outbox, Behind: behind, Values: [][]byte{[]byte("e"), []byte("t"), []byte(strings.Repeat("7", size))}}
}

// alone is a cluster of one.
type alone struct{}

func (alone) Confirm(context.Context) error { return nil }
func (alone) Take(ctx context.Context, _ string, _ func()) (context.Context, func(), error) {
	return ctx, func() {}, nil
}

type database struct{ *world }

func (database) Close()                                           {}
func (database) Recognize(context.Context, source.Position) error { return nil }
func (database) Inspect(context.Context) (*source.Catalog, error) {
	return &source.Catalog{Tables: [][]*source.Table{{outbox}}}, nil
}

func (d database) Measure(_ context.Context, durable source.Position) (source.Gauge, error) {
	at, err := strconv.Atoi(string(durable))
	end := len(d.now().log)
	return source.Gauge{At: uint64(at), End: uint64(end), Unread: int64(end - at)}, err
}

func (d database) Verify(context.Context, source.Position) error {
	if d.onVerify != nil {
		return d.onVerify()
	}
	return nil
}

func (d database) Release(at source.Position) (err error) {
	d.change(func() { d.released, err = strconv.Atoi(string(at)) })
	return err
}

func (d database) Read(ctx context.Context, from source.Position, emit source.Emit) error {
	if d.onRead != nil {
		return d.onRead()
	}
	n, err := strconv.Atoi(string(from))
	for err = errors.Join(err, emit(nil, count(n))); err == nil; {
		for log := d.now().log; n < len(log) && err == nil; n++ {
			err = emit(log[n], count(n+1))
			d.change(func() { d.emitted = n + 1 })
		}
		select {
		case <-d.appended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (w *world) Peek(context.Context, string) ([]byte, error) { return w.now().stored, nil }

func (*world) Settle(context.Context, string) error { return nil }

func (w *world) AwaitVacancy(ctx context.Context, _ string) error {
	select {
	case <-time.After(sink.Heartbeat + w.rivalLives):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *world) Claim(context.Context, string) (sink.Session, []byte, error) {
	w.change(func() { w.claims++ })
	return session{w}, w.now().stored, nil
}

type session struct{ *world }

func (session) Begin(context.Context) error                  { return nil }
func (session) Close() error                                 { return nil }
func (session) MaxDeadSize() int                             { return 1 << 20 }
func (session) Prepare(context.Context, string) (int, error) { return 1 << 20, nil }

func (s session) Commit(_ context.Context, b *sink.Batch) (err error) {
	if now := s.now(); now.fenced == now.claims {
		return sink.ErrFenced
	}
	store := true
	if s.onCommit != nil && len(b.Records) > 0 {
		store, err = s.onCommit()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if store {
		if s.stored = b.Checkpoint; len(b.Records) > 0 {
			s.batches = append(s.batches, len(b.Records))
		}
	}
	return err
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestSendsAtOnceUnlessBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(*world) {})
		w.write(1, event(1, false))
		want(t, "the position when caught up", w.position(), 1)

		w.write(5, event(1, true))
		after(usualPatience[gathering] / 2)
		w.write(5, event(1, true))
		want(t, "the position while gathering", w.position(), 1)
		after(usualPatience[gathering] / 2)
		want(t, "the size of the gathered batch", w.now().batches[1], 10)

		w.write(5, event(1, true))
		w.write(1, event(1, false))
		want(t, "the position on catching up", w.position(), 17)
	})
}

func TestIdleProgressIsStoredBeforeItIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(*world) {})
		w.write(1000, nil)
		want(t, "released", w.now().released, 0)
		after(usualPatience[moved])
		want(t, "stored", w.position(), 1000)
		want(t, "released", w.now().released, 1000)
	})
}

func TestFailedCommitReleasesNothingAndRepeatsNothing(t *testing.T) {
	for name, stored := range map[string]bool{"request lost": false, "answer lost": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := start(t, func(w *world) {
					w.onCommit = func() (bool, error) { w.onCommit = nil; return stored, io.EOF }
				})
				w.write(1, event(1, false))
				want(t, "released", w.now().released, 0)
				want(t, "the state", w.relay.Status().State, Retrying)
				after(time.Minute)
				want(t, "claims", w.now().claims, 2)
				want(t, "commits of the event", len(w.now().batches), 1)
				want(t, "released", w.now().released, 1)
			})
		})
	}
}

func TestSlowSinkHoldsTheReaderBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1000
		w := start(t, func(w *world) {
			w.onCommit = func() (bool, error) { time.Sleep(5 * time.Second); return true, nil }
		})
		w.write(100_000, event(size, true))
		after(time.Minute)
		if ahead := (w.now().emitted - w.position()) * size; ahead > 2*minBatch || w.position() == 0 {
			t.Errorf("the reader is %d bytes ahead of the sink, which is at %d", ahead, w.position())
		}
	})
}

func TestStopWritesWhatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(*world) {})
		w.write(3, event(1, true))
		want(t, "the position before", w.position(), 0)
		want(t, "the result", w.stop(), nil)
		want(t, "the position after", w.position(), 3)
	})
}

// A copy that is paused wakes to find the database ahead of the checkpoint that it read.
func TestAnotherCopysProgressIsNoGap(t *testing.T) {
	overtaken := func(w *world, hook *func() error) {
		*hook = func() error {
			*hook = nil
			w.setCheckpoint(9)
			w.change(func() { w.fenced = w.claims })
			return source.Gap("shop", "the slot is ahead")
		}
	}
	for name, prepare := range map[string]func(*world){
		"before the claim": func(w *world) { overtaken(w, &w.onVerify) },
		"after the claim":  func(w *world) { overtaken(w, &w.onRead) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := start(t, prepare)
				after(time.Minute)
				want(t, "the state", w.relay.Status().State, Streaming)
				want(t, "the position", w.position(), 9)
			})
		})
	}
}

func TestCopyThatCannotRunFencesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(w *world) { w.onVerify = func() error { return source.Gap("shop", "the slot is gone") } })
		want(t, "the result", w.stop(), ErrAllStopped)
		want(t, "claims", w.now().claims, 0)
	})
}

func TestFencedCopyStandsBy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(w *world) { w.rivalLives = time.Hour })
		w.change(func() { w.fenced = w.claims })
		after(time.Hour)
		want(t, "the state", w.relay.Status().State, Standby)
		want(t, "claims", w.now().claims, 1)
		after(time.Minute)
		want(t, "the state once the other has gone", w.relay.Status().State, Streaming)
	})
}

func TestFailingReaderBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(w *world) { w.onRead = func() error { return io.EOF } })
		after(time.Minute)
		if claims := w.now().claims; claims < 10 || claims > 40 {
			t.Errorf("%d attempts in a minute", claims)
		}
	})
}

func TestLagTellsIdleFromStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, func(*world) {})
		lag := func() int { return int(w.relay.Status().LagSeconds) }
		w.write(1, event(1, false))
		for range 600 { // other tables keep the log moving
			w.write(1, nil)
			after(time.Second)
			want(t, "the lag of an idle table", lag(), 0)
		}

		w.change(func() { w.log = append(w.log, event(1, false)) }) // which the reader does not hear of
		after(10 * time.Minute)
		want(t, "the state", w.relay.Status().State, Streaming)
		want(t, "the lag behind a silent reader, to the minute", (lag()+30)/60, 10)
		want(t, "the unread log", *w.relay.Status().LagBytes, 1)
		w.write(0, nil)
		after(gaugeInterval)
		want(t, "the lag once it has caught up", lag(), 0)

		w.change(func() { w.onCommit = func() (bool, error) { return false, io.EOF } })
		w.write(1, event(1, false))
		after(10 * time.Minute)
		want(t, "the lag while every commit fails, to the minute", (lag()+30)/60, 10)
	})
}
