package rocketmq

import (
	"context"
	"crypto/rand"
	"math"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/cdc/cdc/sink"
)

// Follow pulls from each queue by its offsets, and stores none.
func (b *broker) Follow(ctx context.Context, tail sink.Tail, each func(*sink.Record) error) error {
	login, err := b.login()
	if err != nil {
		return err
	}
	puller, err := rocketmq.NewPullConsumer(consumer.WithNsResolver(b), consumer.WithCredentials(login), consumer.WithTls(b.TLS),
		consumer.WithGroupName("cdc-tail"), consumer.WithInstance(rand.Text()))
	if err != nil {
		return explain(err)
	}
	c := &catalog{broker: b, puller: puller}
	defer c.close()
	return tail.Run(ctx, c, each)
}

// A catalog has a part for each topic, and a reader for each of its queues.
type catalog struct {
	broker  *broker
	puller  rocketmq.PullConsumer
	started bool
}

func (c *catalog) List(ctx context.Context) ([]sink.Part, error) {
	topics, err := c.broker.topics(ctx)
	return sink.Whole(topics), err
}

func (c *catalog) Open(_ context.Context, part sink.Part, fromBeginning bool) (readers []sink.Reader, _ error) {
	queues, err := c.queuesOf(part.Topic)
	if err != nil {
		return nil, explain(err)
	}
	for _, queue := range queues {
		var offset int64
		if !fromBeginning {
			if offset, err = c.puller.OffsetForTimestamp(queue, math.MaxInt64); err != nil {
				return nil, explain(err)
			}
		}
		readers = append(readers, func(ctx context.Context, emit func(*sink.Record)) error { return c.read(ctx, queue, offset, emit) })
	}
	return readers, nil
}

func (c *catalog) queuesOf(topic string) ([]*primitive.MessageQueue, error) {
	if err := c.puller.Assign(topic, nil); err != nil { // with no queues, it pulls nothing by itself
		return nil, err
	}
	if !c.started { // which takes a topic
		if err := c.puller.Start(); err != nil {
			return nil, err
		}
		c.started = true
	}
	return c.puller.GetTopicRouteInfo(topic)
}

func (c *catalog) close() {
	if c.started {
		_ = c.puller.Shutdown() // it has no offsets to store
	}
}

// read does not wait for its last pull: the client ignores the context, and a broker holds one for 20 s if the queue is idle.
func (c *catalog) read(ctx context.Context, queue *primitive.MessageQueue, offset int64, emit func(*sink.Record)) error {
	failed := make(chan error, 1)
	go func() { failed <- c.pull(ctx, queue, offset, emit) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *catalog) pull(ctx context.Context, queue *primitive.MessageQueue, offset int64, emit func(*sink.Record)) error {
	for ctx.Err() == nil {
		result, err := c.puller.PullFrom(ctx, queue, offset, 32)
		if err != nil {
			return explain(err)
		}
		for _, m := range result.GetMessageExts() {
			emit(recordOf(m))
		}
		if offset = result.NextBeginOffset; result.Status == primitive.PullNoNewMsg {
			time.Sleep(100 * time.Millisecond)
		}
	}
	return ctx.Err()
}
