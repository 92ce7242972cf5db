package pulsar

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/cdc/cdc/sink"
)

type producer struct {
	*broker
	client  pulsar.Client
	byTopic sync.Map // of pulsar.Producer
}

func (b *broker) Connect(ctx context.Context, _ string) (sink.Producer, error) {
	client, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	return &producer{broker: b, client: client}, nil
}

// maxPending lets the client have most batches under way at once. With a larger one it waits for room, in order.
const maxPending = 1 << 15

func (p *producer) Prepare(_ context.Context, topic string) (int, error) {
	limit := max(p.MaxMessageBytes-maxProperties-1<<10, p.MaxMessageBytes/2-1<<10)
	if _, ready := p.byTopic.Load(topic); ready {
		return limit, nil
	}
	// A message that timed out by itself would let the next one overtake it. The client resends in order, and a broker that deduplicates drops those repeats.
	created, err := p.client.CreateProducer(pulsar.ProducerOptions{
		Topic: p.prefix() + topic, BatcherBuilderType: pulsar.KeyBasedBatchBuilder, HashingScheme: pulsar.Murmur3_32Hash,
		SendTimeout: -1, MaxPendingMessages: maxPending, BatchingMaxPublishDelay: time.Second,
	})
	if err == nil {
		p.byTopic.Store(topic, created)
	}
	return limit, p.explain(err)
}

var errSilent = errors.New("it has acknowledged nothing for " + sink.Timeout.String())

func (p *producer) Send(ctx context.Context, records []sink.Record) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	acknowledged := make(chan struct{}, len(records))
	go p.feed(ctx, records, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		if err != nil {
			cancel(err)
		} else {
			acknowledged <- struct{}{}
		}
	})
	watchdog := time.AfterFunc(sink.Timeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	for n := range records {
		select {
		case <-acknowledged:
		case <-ctx.Done():
			return p.explain(context.Cause(ctx))
		}
		if n%64 == 0 {
			watchdog.Reset(sink.Timeout)
		}
	}
	return nil
}

// feed sends key after key, so that the batches are as large as they can be.
func (p *producer) feed(ctx context.Context, records []sink.Record, answer func(pulsar.MessageID, *pulsar.ProducerMessage, error)) {
	used := map[pulsar.Producer]bool{}
	for _, lane := range sink.Lanes(records, sink.ByKey) {
		loaded, _ := p.byTopic.Load(lane[0].Topic)
		to := loaded.(pulsar.Producer) // it has been prepared
		used[to] = true
		for i := 0; i < len(lane) && ctx.Err() == nil; i++ {
			to.SendAsync(ctx, messageOf(lane[i]), answer)
		}
	}
	for to := range used {
		go func() { _ = to.FlushWithCtx(ctx) }() // each message has its own answer
	}
}

// Close does not wait long for a broker that is gone.
func (p *producer) Close() error {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		p.client.Close()
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
	return nil
}
