package consumer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cdc/cdc/sdk/event"
)

// A Bus gives events to consumers within one process, for tests and single services. Order, retries and
// repeats are as on Kafka. It keeps nothing across a restart: events and dead letters are only in memory.
type Bus struct {
	members []busMember
	room    *semaphore.Weighted
	closed  context.Context
	shut    context.CancelFunc

	mu      sync.Mutex
	pending int
	idle    chan struct{} // closed while nothing is pending
	dead    []DeadLetter
}

type withinHandler struct{ *Bus }

type busMember struct {
	Service
	pool        *pool
	stopPruning func()
}

// A DeadLetter is an event that a group on a [Bus] has given up on.
type DeadLetter struct {
	Group  string
	Event  event.Event
	Reason error
}

// ErrClosed is the error of a [Bus] after its Close.
var ErrClosed = errors.New("consumer: the bus is closed")

// NewBus starts the consumers, and returns once their tables are there. Their handlers get the values of ctx.
func NewBus(ctx context.Context, consumers ...Service) (*Bus, error) {
	b := &Bus{room: semaphore.NewWeighted(maxWaiting), idle: make(chan struct{})}
	b.closed, b.shut = context.WithCancel(context.Background())
	close(b.idle)
	ctx = context.WithValue(ctx, withinHandler{b}, true)
	for _, c := range consumers {
		if err := c.open(ctx); err != nil {
			b.Close()
			return nil, err
		}
		stopPruning := c.startPruning(ctx, func(time.Time) (bool, error) { return false, nil })
		b.members = append(b.members, busMember{c, c.startPool(ctx), stopPruning})
	}
	return b, nil
}

// Publish hands events to every consumer, and waits only while too many are pending. If any is invalid, it publishes none.
func (b *Bus) Publish(ctx context.Context, events ...event.Event) error {
	for _, e := range events {
		if err := e.Validate(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.closed, cancel)()
	for _, e := range events {
		e.Payload = slices.Clone(e.Payload)
		for _, m := range b.members {
			if err := b.deliver(ctx, m, e); b.closed.Err() != nil {
				return ErrClosed
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Bus) deliver(ctx context.Context, m busMember, e event.Event) error {
	d, weight := m.accept(e, nil), weigh(e, maxWaiting)
	if d == nil {
		return nil
	}
	if ctx.Value(withinHandler{b}) != nil { // which must not wait for room that only its own end can make
		weight = 0
	} else if err := b.room.Acquire(ctx, weight); err != nil {
		return err
	}
	d.bury = func(reason error) error {
		e.Redelivered = true // for when it is published again
		b.mu.Lock()
		defer b.mu.Unlock()
		b.dead = append(b.dead, DeadLetter{m.options().Group, e, reason})
		return nil
	}
	d.finish = func() {
		b.room.Release(weight)
		b.count(-1)
	}
	b.count(1)
	m.pool.add(nil, d)
	return nil
}

func (b *Bus) count(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == 0 {
		b.idle = make(chan struct{})
	}
	if b.pending += change; b.pending == 0 {
		close(b.idle)
	}
}

// Wait returns once every event is processed or a dead letter, including those that handlers have published.
func (b *Bus) Wait(ctx context.Context) error {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	select {
	case <-idle:
		return nil
	case <-b.closed.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeDeadLetters returns the dead letters since it was last called. Publish one again to retry it.
func (b *Bus) TakeDeadLetters() (letters []DeadLetter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	letters, b.dead = b.dead, nil
	return letters
}

// Close lets the running handlers finish, and drops the events that are still waiting. Call [Bus.Wait] first to have them handled.
func (b *Bus) Close() {
	b.shut()
	for _, m := range b.members {
		m.pool.stop(m.options().Drain)
		m.stopPruning()
	}
}
