package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/sink"
)

// Follow passes each the committed records of some topics, one at a time and
// in order within a partition, until ctx ends or each fails. It joins no group.
func (s *Store) Follow(ctx context.Context, tail sink.Tail, each func(*sink.Record) error) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	consumer, err := sarama.NewConsumerFromClient(c.client)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, c.dialer.cut)()
	f := &follower{Tail: tail, conn: c, consumer: consumer, group: group, messages: make(chan *sarama.ConsumerMessage)}
	group.Go(func() error { return f.discover(ctx) })
	group.Go(func() error {
		for {
			select {
			case m := <-f.messages:
				if err := each(recordOf(m)); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

type follower struct {
	sink.Tail
	conn     *conn
	consumer sarama.Consumer
	group    *errgroup.Group
	messages chan *sarama.ConsumerMessage
}

// discover starts a consumer for each partition, and keeps looking for new ones.
func (f *follower) discover(ctx context.Context) error {
	followed := map[string]int{} // how many partitions of each topic
	start := sarama.OffsetNewest
	if f.FromBeginning {
		start = sarama.OffsetOldest
	}
	for first := true; ; first = false {
		topics, err := f.conn.admin.DescribeTopics(nil)
		if err != nil && first {
			return err
		}
		var added []string
		for _, t := range topics {
			if t.IsInternal || !f.Wants(t.Name) {
				continue
			}
			if followed[t.Name] == 0 {
				added = append(added, t.Name)
			}
			for ; followed[t.Name] < len(t.Partitions); followed[t.Name]++ {
				if err := f.consume(ctx, t.Name, int32(followed[t.Name]), start); err != nil {
					return err
				}
			}
		}
		if first || len(added) > 0 {
			f.Following(added)
		}
		start = sarama.OffsetOldest // all of a later partition is new
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *follower) consume(ctx context.Context, topic string, partition int32, offset int64) error {
	var consumer sarama.PartitionConsumer
	err := retry(ctx, func() (err error) {
		consumer, err = f.consumer.ConsumePartition(topic, partition, offset)
		return err
	})
	if err != nil {
		return err
	}
	f.group.Go(func() error {
		defer context.AfterFunc(ctx, consumer.AsyncClose)()
		for m := range consumer.Messages() {
			select {
			case f.messages <- m:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return errors.New("the records of " + topic + " were deleted before they could be read")
	})
	return nil
}

func recordOf(m *sarama.ConsumerMessage) *sink.Record {
	r := &sink.Record{Topic: m.Topic, Key: m.Key, Value: m.Value}
	for _, h := range m.Headers {
		r.Headers = append(r.Headers, sink.Header{Key: string(h.Key), Value: h.Value})
	}
	return r
}
