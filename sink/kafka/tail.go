package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/IBM/sarama"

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
	return tail.Run(ctx, catalog{c, consumer}, each)
}

// A catalog has a part for each partition. sarama takes no context, so its calls end with the sockets.
type catalog struct {
	conn     *conn
	consumer sarama.Consumer
}

func (c catalog) List(ctx context.Context) (parts []sink.Part, _ error) {
	defer context.AfterFunc(ctx, c.conn.dialer.cut)()
	topics, err := c.conn.admin.DescribeTopics(nil)
	for _, t := range topics {
		if t.IsInternal {
			continue
		}
		for _, p := range t.Partitions {
			parts = append(parts, sink.Part{Topic: t.Name, Number: p.ID})
		}
	}
	return parts, err
}

func (c catalog) Open(ctx context.Context, part sink.Part, fromBeginning bool) ([]sink.Reader, error) {
	defer context.AfterFunc(ctx, c.conn.dialer.cut)()
	offset := sarama.OffsetNewest
	if fromBeginning {
		offset = sarama.OffsetOldest
	}
	var consumer sarama.PartitionConsumer
	err := retry(ctx, func() (err error) {
		consumer, err = c.consumer.ConsumePartition(part.Topic, part.Number, offset)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []sink.Reader{func(ctx context.Context, emit func(*sink.Record)) error {
		defer context.AfterFunc(ctx, func() { c.conn.dialer.cut(); consumer.AsyncClose() })()
		for m := range consumer.Messages() {
			emit(recordOf(m))
		}
		return cmp.Or(ctx.Err(), errors.New("the records of "+part.Topic+" were deleted before they could be read"))
	}}, nil
}

func recordOf(m *sarama.ConsumerMessage) *sink.Record {
	r := &sink.Record{Topic: m.Topic, Key: m.Key, Value: m.Value}
	for _, h := range m.Headers {
		r.Headers = append(r.Headers, sink.Header{Key: string(h.Key), Value: h.Value})
	}
	return r
}
