package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// A producer writes record batches straight to the partitions' leaders.
//
// Order holds because each partition has one batch under way at most, and that
// batch is sent again, under the same sequence number, until it is taken.
type producer struct {
	conn          *conn
	transactional *string // the transactional id, or nil
	id            int64
	epoch         int16
}

// noProducer is the id and epoch of a producer that has not been initialised.
// Its writes are plain ones: outside any transaction, and not deduplicated.
const noProducer = -1

// A partition is the producer's state for one partition.
type partition struct {
	topic    string
	id       int32
	maxBytes int

	queue    []*sink.Record
	sent     int // how much of queue has been acknowledged
	underWay int // how many records after those make the current batch
	sequence int32
	offset   int64 // where the last acknowledged batch began
	failure  error // of the last attempt at the current batch

	lastBatch int // the number of the last of its session's batches that used it
}

func (p *partition) done() bool { return p.sent == len(p.queue) }

// flush returns once all that is queued on the partitions is acknowledged.
func (p *producer) flush(ctx context.Context, partitions []*partition) error {
	if err := retry(ctx, func() error { return p.attempt(partitions) }); err != nil {
		return err
	}
	for _, part := range partitions {
		clear(part.queue)
		part.queue, part.sent = part.queue[:0], 0
	}
	return nil
}

// attempt sends what is still queued, to all the leaders at once.
func (p *producer) attempt(partitions []*partition) error {
	byLeader := map[*sarama.Broker][]*partition{}
	for _, part := range partitions {
		if part.done() {
			continue
		}
		leader, err := p.conn.client.Leader(part.topic, part.id)
		if err != nil {
			return part.failed(err)
		}
		byLeader[leader] = append(byLeader[leader], part)
	}

	var wg sync.WaitGroup
	errs := make([]error, len(byLeader))
	n := 0
	for leader, parts := range byLeader {
		result := &errs[n]
		if n++; n == len(byLeader) {
			*result = p.produce(leader, parts) // the last, and often only, one needs no goroutine
		} else {
			wg.Go(func() { *result = p.produce(leader, parts) })
		}
	}
	wg.Wait()
	return gravest(errs)
}

// requestSize is how much goes into a request before the next is begun. The
// broker then works on one while the next is being compressed.
const requestSize = 512 << 10

// produce writes to one leader until each of its partitions is done or has
// failed. A partition's next batch follows as soon as its last is acknowledged.
func (p *producer) produce(leader *sarama.Broker, partitions []*partition) error {
	idle := make(chan *partition, len(partitions))
	for _, part := range partitions {
		part.failure = nil
		idle <- part
	}
	var request []*partition
	for size, unfinished := 0, len(partitions); unfinished > 0; {
		if part := <-idle; part.failure != nil || part.done() {
			unfinished--
		} else {
			request, size = append(request, part), size+part.cutBatch()
		}
		if size >= requestSize || size > 0 && len(idle) == 0 {
			p.send(leader, request, idle)
			request, size = nil, 0
		}
	}
	return p.review(leader, partitions)
}

// review returns the gravest of the partitions' failures, and prepares for another attempt.
func (p *producer) review(leader *sarama.Broker, partitions []*partition) error {
	var failures []error
	var stale []string
	for _, part := range partitions {
		if part.failure == nil {
			continue
		}
		if _, answered := errors.AsType[sarama.KError](part.failure); !answered {
			_ = leader.Close() // so that the next attempt dials again
		}
		failures, stale = append(failures, part.failed(part.failure)), append(stale, part.topic)
	}
	err := gravest(failures)
	if err != nil && retriable(err) {
		_ = p.conn.client.RefreshMetadata(stale...) // if this fails, so does the next attempt
	}
	return err
}

// cutBatch takes as many records as the topic allows, since a broker never splits
// a batch. Until they are acknowledged it takes the same ones, as the sequence demands.
func (p *partition) cutBatch() (size int) {
	p.underWay = 0
	for _, record := range p.queue[p.sent:] {
		larger := size + record.Size()
		if larger > p.maxBytes && p.underWay > 0 {
			break
		}
		size = larger
		p.underWay++
	}
	return size
}

// send makes one request, and hands each partition to answered once it has noted how that fared.
func (p *producer) send(leader *sarama.Broker, partitions []*partition, answered chan<- *partition) {
	request := &sarama.ProduceRequest{
		Version: 8, TransactionalID: p.transactional,
		RequiredAcks: sarama.WaitForAll, Timeout: int32(patience.Milliseconds()),
	}
	scratch := scratches.Get().(*scratch)
	defer scratch.release() // AsyncProduce has encoded the request by the time it returns
	for _, part := range partitions {
		request.AddBatch(part.topic, part.id, p.batch(part, scratch))
	}
	note := func(response *sarama.ProduceResponse, err error) {
		for _, part := range partitions {
			if part.failure = err; err == nil {
				part.failure = part.acknowledge(response.GetBlock(part.topic, part.id))
			}
			answered <- part
		}
	}
	if err := leader.AsyncProduce(request, note); err != nil {
		note(nil, err)
	}
}

func (p *producer) batch(part *partition, s *scratch) *sarama.RecordBatch {
	// The time is that of sending. With the event's own, retention would delete an old event at once.
	now := time.Now()
	batch := &sarama.RecordBatch{
		Version: 2, Codec: sarama.CompressionLZ4, CompressionLevel: sarama.CompressionLevelDefault,
		FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: p.id, ProducerEpoch: p.epoch, FirstSequence: part.sequence, IsTransactional: p.transactional != nil,
		Records: s.convert(part.queue[part.sent:][:part.underWay]), LastOffsetDelta: int32(part.underWay - 1),
	}
	if p.id == noProducer {
		batch.FirstSequence = noProducer
	}
	return batch
}

func (p *partition) acknowledge(answer *sarama.ProduceResponseBlock) error {
	if answer == nil {
		return sarama.ErrIncompleteResponse
	}
	if err := errorOf(answer.Err); err != nil {
		return err
	}
	p.sent += p.underWay
	p.sequence = (p.sequence + int32(p.underWay)) & math.MaxInt32 // the protocol wraps to 0
	p.offset = answer.Offset
	return nil
}

func (p *partition) failed(err error) error {
	if errors.Is(err, sarama.ErrMessageSetSizeTooLarge) {
		return problem.New("the topic %s has a segment.bytes below its max.message.bytes, and refused a batch for it", p.topic).
			WithFix("raise its segment.bytes")
	}
	return fmt.Errorf("writing to partition %d of %s: %w", p.id, p.topic, err)
}

// gravest returns an error that is not retriable if there is one, or else any.
func gravest(errs []error) error {
	for _, err := range errs {
		if err != nil && !retriable(err) {
			return err
		}
	}
	return cmp.Or(errs...)
}
