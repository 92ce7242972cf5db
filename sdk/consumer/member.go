package consumer

import (
	"container/list"
	"context"
	"sync"

	"github.com/IBM/sarama"
	"golang.org/x/sync/semaphore"

	"github.com/cdc/cdc/sdk/event"
)

// A member is a consumer between two rebalances. It implements sarama.ConsumerGroupHandler.
type member struct {
	service Service
	office  *office
	raw     bool

	pool *pool
	// share is each partition's part of maxWaiting, so that one which is held up leaves the others room.
	share int64
}

func (m *member) Setup(session sarama.ConsumerGroupSession) error {
	partitions := 0
	for _, ids := range session.Claims() {
		partitions += len(ids)
	}
	m.pool, m.share = m.service.startPool(session.Context()), max(maxWaiting/int64(max(partitions, 1)), 256<<10)
	return nil
}

// Cleanup comes before the last commit of the offsets.
func (m *member) Cleanup(sarama.ConsumerGroupSession) error {
	m.pool.stop(m.service.options().Drain)
	return nil
}

func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	room, subscription := semaphore.NewWeighted(m.share), m.service.subscription()
	p := &progress{
		mark:   func(offset int64) { session.MarkOffset(claim.Topic(), claim.Partition(), offset, subscription) },
		rewind: func(offset int64) { session.ResetOffset(claim.Topic(), claim.Partition(), offset, subscription) },
	}
	if offset := claim.InitialOffset(); offset >= 0 {
		p.rewind(offset) // so that a quiet partition has today's subscription too
	} else { // the group has no offset, or one that the partition does not have
		m.tellOfDeleted(claim.Topic(), claim.Partition())
	}
	for {
		select {
		case message, open := <-claim.Messages():
			if !open || m.take(session.Context(), message, p, room) != nil {
				return nil
			}
		case <-session.Context().Done():
			return nil
		}
	}
}

// tellOfDeleted does not stop the group: that would bring nothing back, and the offsets may have held only the markers of transactions.
func (m *member) tellOfDeleted(topic string, partition int32) {
	log := m.service.options().Log.With("topic", topic, "partition", partition)
	switch committed, oldest, err := m.office.bounds(topic, partition); {
	case err != nil:
		log.Warn("cannot tell whether Kafka has deleted offsets that the group has not read", "cause", err)
	case committed >= 0 && committed+1 < oldest: // the one after an event is its commit's marker
		log.Error("Kafka has deleted offsets that the group has not read", "from", committed, "through", oldest-1,
			"fix", "send any events that they held with `cdc replay`, and raise the topic's retention")
	}
}

func (m *member) take(ctx context.Context, message *sarama.ConsumerMessage, p *progress, room *semaphore.Weighted) error {
	finish := p.begin(message.Offset)
	d := m.service.accept(event.Parse(event.Record{
		Key: message.Key, Value: message.Value, Raw: m.raw, Time: message.Timestamp,
		Header: func(name string) string {
			for _, h := range message.Headers {
				if string(h.Key) == name {
					return string(h.Value)
				}
			}
			return ""
		},
	}))
	if d == nil {
		finish()
		return nil
	}
	weight := weigh(event.Event{Payload: message.Value}, m.share)
	if err := room.Acquire(ctx, weight); err != nil {
		return err
	}
	letter := newLetter(message, d.ID) // a copy, as the message would keep all of its fetch in memory
	d.bury = func(reason error) error { return m.office.bury(letter, reason) }
	d.finish = func() {
		finish()
		room.Release(weight)
	}
	m.pool.add(p, d)
	return nil
}

// A progress keeps a partition's offset behind its oldest unfinished event.
type progress struct {
	// The first only ever raises the offset, and the second only lowers it.
	mark, rewind func(offset int64)

	mu         sync.Mutex
	unfinished list.List // of offsets, in order
	next       int64
}

func (p *progress) begin(offset int64) (finish func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == 0 {
		p.mark(offset)   // so that even a group that is stuck at its first event has an offset to be judged by
		p.rewind(offset) // one beyond the end, as after a restore of the topic, would skip events once the topic has grown to it
	}
	entry := p.unfinished.PushBack(offset)
	p.next = offset + 1
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unfinished.Remove(entry)
		if oldest := p.unfinished.Front(); oldest != nil {
			p.mark(oldest.Value.(int64))
		} else {
			p.mark(p.next)
		}
	}
}
