package rocketmq

import (
	"context"
	"crypto/rand"
	"errors"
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
	started := false
	return tail.Run(ctx, each, b.topics, func(ctx context.Context, topic string, fromBeginning bool) (readers []sink.Reader, err error) {
		if err := puller.Assign(topic, nil); err != nil { // with no queues, it pulls nothing by itself
			return nil, explain(err)
		}
		if !started { // which takes a topic
			if err := puller.Start(); err != nil {
				return nil, explain(err)
			}
			started = true
			context.AfterFunc(ctx, func() { _ = puller.Shutdown() })
		}
		queues, err := puller.GetTopicRouteInfo(topic)
		for i := 0; i < len(queues) && err == nil; i++ {
			var offset int64
			if !fromBeginning {
				offset, err = puller.OffsetForTimestamp(queues[i], math.MaxInt64)
			}
			readers = append(readers, func(ctx context.Context, emit func(*sink.Record)) error {
				return pull(ctx, puller, queues[i], offset, emit)
			})
		}
		return readers, explain(err)
	})
}

func pull(ctx context.Context, puller rocketmq.PullConsumer, queue *primitive.MessageQueue, offset int64, emit func(*sink.Record)) error {
	for {
		result, err := puller.PullFrom(ctx, queue, offset, 32)
		if err != nil {
			return errors.Join(ctx.Err(), explain(err))
		}
		for _, m := range result.GetMessageExts() {
			emit(recordOf(m))
		}
		if offset = result.NextBeginOffset; result.Status == primitive.PullNoNewMsg {
			time.Sleep(100 * time.Millisecond)
		}
	}
}
