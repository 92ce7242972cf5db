package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sink"
)

// A session is one claim of a source.
type session struct {
	source      string
	conn        *conn
	producer    *producer
	coordinator *coordinator  // nil without transactions
	timeout     time.Duration // the one that the coordinator was given
	included    []*partition  // in the open transaction
	likely      []*partition  // to be in the next batch
	batches     int

	checkpoints, deadLetters *topic
	term                     []sink.Header
	lastOffset               int64 // of this session's last record in the checkpoint topic

	mu     sync.Mutex // guards the map alone: the topics in it belong to Commit
	topics map[string]*topic

	// The partitioner takes a message, and these spare allocating one for each record.
	partitioner sarama.Partitioner
	message     sarama.ProducerMessage
	key         sarama.ByteEncoder
}

type topic struct {
	name       string
	maxBytes   int
	partitions []*partition
}

func (s *session) Prepare(ctx context.Context, name string) (int, error) {
	s.mu.Lock()
	t := s.topics[name]
	s.mu.Unlock()
	if t != nil {
		return t.maxBytes, nil
	}
	err := s.conn.within(ctx, patience, func(ctx context.Context) (err error) {
		t, err = s.addTopic(ctx, s.conn.eventSpec(name))
		return err
	})
	if err != nil {
		return 0, explain(s.source, err)
	}
	return t.maxBytes, nil
}

func (s *session) addTopic(ctx context.Context, spec topicSpec) (*topic, error) {
	info, err := s.conn.ensure(ctx, spec, false)
	if err != nil {
		return nil, err
	}
	t := &topic{name: spec.name}
	if t.maxBytes, err = info.maxBatchSize(); err != nil {
		return nil, err
	}
	for id := range int32(info.partitions) {
		t.partitions = append(t.partitions, &partition{topic: t.name, id: id, maxBytes: t.maxBytes})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topics[spec.name] = t
	return t, nil
}

func (s *session) MaxDeadSize() int { return s.deadLetters.maxBytes }

// isSource tells a source's name from those of other owners of a checkpoint or of dead letters, such as its archiver.
func isSource(name string) bool { return !strings.Contains(name, ".") }

// register makes the session's producer the only one under its id, with the topics that it needs.
func (s *session) register(ctx context.Context, checkpoints, deadLetters bool) (err error) {
	// In this order, so that dead letters without checkpoints mean that those were deleted.
	if checkpoints {
		s.checkpoints, err = s.addTopic(ctx, checkpointSpec(s.source))
	}
	if deadLetters && err == nil {
		s.deadLetters, err = s.addTopic(ctx, deadLetterSpec(s.source))
	}
	if err != nil {
		return err
	}
	if s.coordinator == nil {
		return retry(ctx, s.producer.register)
	}
	s.timeout = patience
	return s.coordinator.open(ctx, s.producer, s.timeout)
}

// claim takes the source over, and returns its checkpoint.
func (s *session) claim(ctx context.Context) (checkpoint []byte, err error) {
	if err := s.register(ctx, true, isSource(s.source)); err != nil {
		return nil, err
	}
	plain := &producer{conn: s.conn, id: noProducer, epoch: noProducer}
	claim := &partition{topic: s.checkpoints.name, queue: []*sink.Record{{Key: []byte(claimKey), Value: []byte{}}}}
	if err := plain.flush(ctx, []*partition{claim}); err != nil {
		return nil, err
	}
	s.lastOffset = claim.offset
	s.term = []sink.Header{{Key: termHeader, Value: strconv.AppendInt(nil, claim.offset, 10)}}
	return s.conn.readCheckpoint(ctx, s.checkpoints.name, claim.offset)
}

func (s *session) Commit(ctx context.Context, batch *sink.Batch) error {
	last := s.checkpoints.partitions[0]
	last.queue = append(last.queue, &sink.Record{Key: []byte(checkpointKey), Value: batch.Checkpoint, Headers: s.term})
	if err := s.commit(ctx, batch, last); err != nil || s.coordinator != nil {
		return err
	}
	expected := s.lastOffset + 1
	if s.lastOffset = last.offset; last.offset == expected {
		return nil
	}
	return s.conn.within(ctx, patience, func(context.Context) error { return s.conn.checkUnclaimed(last.topic, expected, last.offset) })
}

// commit writes a batch and what is queued on last, which is stored no sooner than the rest.
func (s *session) commit(ctx context.Context, batch *sink.Batch, last *partition) error {
	timeout := patience
	if batch.Size() > hugeBatch {
		timeout = hugeBatchTimeout
	}
	err := s.conn.within(ctx, timeout, func(ctx context.Context) error {
		partitions, err := s.distribute(batch)
		if err != nil {
			return err
		}
		partitions = slices.DeleteFunc(partitions, func(p *partition) bool { return p == last })
		if s.coordinator != nil {
			return s.commitAtomically(ctx, partitions, last, timeout)
		}
		if err := s.producer.flush(ctx, partitions); err != nil {
			return err
		}
		return s.producer.flush(ctx, []*partition{last})
	})
	return explain(s.source, err)
}

// distribute queues each record on its partition, and returns the partitions that got any.
func (s *session) distribute(batch *sink.Batch) (used []*partition, err error) {
	var t *topic
	for i := range batch.Records {
		record := &batch.Records[i]
		if t == nil || t.name != record.Topic {
			if t, err = s.lookUp(record.Topic); err != nil {
				return nil, err
			}
		}
		used = s.enqueue(used, t, record)
	}
	for i := range batch.Dead {
		used = s.enqueue(used, s.deadLetters, &batch.Dead[i])
	}
	return used, nil
}

func (s *session) lookUp(name string) (*topic, error) {
	s.mu.Lock()
	t := s.topics[name]
	s.mu.Unlock()
	if t == nil {
		return nil, fmt.Errorf("the topic %s has not been prepared", name)
	}
	return t, nil
}

func (s *session) enqueue(used []*partition, t *topic, record *sink.Record) []*partition {
	s.key, s.message.Key = record.Key, &s.key
	id, _ := s.partitioner.Partition(&s.message, int32(len(t.partitions))) // encoding bytes cannot fail
	part := t.partitions[id]
	if len(part.queue) == 0 {
		used = append(used, part)
	}
	part.queue = append(part.queue, record)
	return used
}

// Close aborts a transaction that was left open, if Kafka still answers.
func (s *session) Close() error {
	defer s.conn.close()
	if len(s.included) == 0 {
		return nil
	}
	return s.conn.within(context.Background(), time.Second, func(ctx context.Context) error { return s.end(ctx, false) })
}
