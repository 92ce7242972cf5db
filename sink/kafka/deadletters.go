package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sink"
)

var _ sink.DeadLetters = (*Store)(nil)

// ReadDead implements sink.DeadLetters.
func (s *Store) ReadDead(ctx context.Context, source string, each func(place int64, r *sink.Record) error) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	topic := DeadLetterTopic(source)
	var offset, end int64
	err = c.within(ctx, patience, func(ctx context.Context) error {
		info, err := c.describe(ctx, topic)
		if info == nil {
			return err
		}
		if offset, err = c.offsetOf(ctx, topic, sarama.OffsetOldest); err == nil {
			end, err = c.offsetOf(ctx, topic, sarama.OffsetNewest)
		}
		return err
	})
	for err == nil && offset < end {
		var records []stored
		records, offset, err = c.readSome(ctx, topic, offset)
		for i := 0; i < len(records) && err == nil; i++ {
			err = each(records[i].offset, records[i].asRecord(topic))
		}
	}
	return explain(source, err)
}

// readSome returns the next committed records, and the offset after them. It waits out an open transaction.
func (c *conn) readSome(ctx context.Context, topic string, offset int64) (records []stored, next int64, err error) {
	err = c.within(ctx, settling, func(ctx context.Context) error {
		return retry(ctx, func() (err error) {
			next, err = c.readCommitted(topic, offset, offset+1, func(r stored) {
				if r.offset >= offset { // a batch comes whole
					records = append(records, r)
				}
			})
			if err != nil {
				_ = c.client.RefreshMetadata(topic) // the leader may have moved
			} else if next == offset {
				err = fmt.Errorf("a transaction is still open: %w", sarama.ErrConcurrentTransactions)
			}
			return err
		})
	})
	return records, next, err
}

func (r stored) asRecord(topic string) *sink.Record {
	return recordOf(&sarama.ConsumerMessage{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
}

// TrimDead implements sink.DeadLetters. Without the Delete ACL it leaves the records where they are.
func (s *Store) TrimDead(ctx context.Context, source string, before int64) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	err = c.within(ctx, patience, func(context.Context) error {
		return c.admin.DeleteRecords(DeadLetterTopic(source), map[int32]int64{0: before})
	})
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return nil
	}
	return err
}

// Redeliver implements sink.DeadLetters.
func (s *Store) Redeliver(ctx context.Context, source string) (sink.Session, error) {
	opened, err := s.open(ctx, source, redeliveryID(source), func(ctx context.Context, s *session) error { return s.register(ctx) })
	if err != nil {
		return nil, err
	}
	return redelivery{opened}, nil
}

// A redelivery is a session without a checkpoint. Its dead letters take that place: they are written last.
type redelivery struct{ *session }

func (redelivery) Begin(context.Context) error { return nil }

func (r redelivery) Commit(ctx context.Context, batch *sink.Batch) error {
	return r.commit(ctx, batch, r.deadLetters.partitions[0])
}
