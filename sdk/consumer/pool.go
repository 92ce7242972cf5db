package consumer

import (
	"context"
	"sync"
	"time"
)

// A key's waiting events share a transaction, as many as its handlers have lately managed in batchTime.
const (
	maxBatch  = 64
	batchTime = 50 * time.Millisecond
)

// A lane is the waiting events of one key. It is in one place at a time: ready, with a worker, or resting.
type lane struct {
	id      laneID
	waiting []*delivery
	batch   int // how many to take next
}

type laneID struct {
	key       string
	partition any // for events without a key
}

// A pool gives lanes to workers in turn. A lane that rests after a failure holds no worker.
type pool struct {
	advance func(context.Context, []*delivery) (finished int, rest time.Duration)
	abort   context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	wake    sync.Cond
	lanes   map[laneID]*lane
	ready   []*lane
	stopped bool
}

// startPool's handlers get the values of ctx, but not its end.
func startPool(ctx context.Context, workers int, advance func(context.Context, []*delivery) (int, time.Duration)) *pool {
	p := &pool{advance: advance, lanes: map[laneID]*lane{}}
	p.wake.L = &p.mu
	ctx, p.abort = context.WithCancel(context.WithoutCancel(ctx))
	for range workers {
		p.workers.Go(func() { p.work(ctx) })
	}
	return p
}

// add puts an event behind the others of its key, whichever topic they are from.
func (p *pool) add(partition any, d *delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := laneID{key: d.Key}
	if d.Key == "" {
		id.partition = partition
	}
	l := p.lanes[id]
	if l == nil {
		l = &lane{id: id, batch: 1}
		p.lanes[id] = l
		p.offer(l)
	}
	l.waiting = append(l.waiting, d)
}

func (p *pool) offer(l *lane) {
	p.ready = append(p.ready, l)
	p.wake.Signal()
}

func (p *pool) work(ctx context.Context) {
	for l, batch := p.take(); l != nil; l, batch = p.take() {
		began := time.Now()
		finished, rest := p.advance(ctx, batch)
		l.batch = min(max(int(batchTime*time.Duration(finished)/(time.Since(began)+1)), 1), maxBatch)
		for _, d := range batch[:finished] {
			d.finish()
		}
		if rest > 0 {
			time.AfterFunc(rest, func() { p.giveBack(l, 0) })
		} else {
			p.giveBack(l, finished)
		}
	}
}

// take returns nil once the pool has stopped.
func (p *pool) take() (*lane, []*delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.ready) == 0 && !p.stopped {
		p.wake.Wait()
	}
	if p.stopped {
		return nil, nil
	}
	l := p.ready[0]
	p.ready[0], p.ready = nil, p.ready[1:]
	const maxBytes = 1 << 20
	n, size := 1, len(l.waiting[0].Payload)
	for ; n < min(l.batch, len(l.waiting)) && size < maxBytes && !l.waiting[0].alone && !l.waiting[n].alone; n++ {
		size += len(l.waiting[n].Payload)
	}
	return l, l.waiting[:n]
}

func (p *pool) giveBack(l *lane, finished int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(l.waiting[:finished])
	if l.waiting = l.waiting[finished:]; len(l.waiting) == 0 {
		delete(p.lanes, l.id)
	} else {
		p.offer(l)
	}
}

// stop starts nothing more, and gives the running handlers some time before it ends their contexts.
func (p *pool) stop(patience time.Duration) {
	p.mu.Lock()
	p.stopped = true
	p.wake.Broadcast()
	p.mu.Unlock()
	defer p.abort()
	defer time.AfterFunc(patience, p.abort).Stop()
	p.workers.Wait()
}
