package rocketmq

import (
	"context"
	"crypto/rand"
	"hash/crc32"
	"math"
	"sync"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	client "github.com/apache/rocketmq-client-go/v2/producer"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

type producer struct {
	*broker
	client rocketmq.Producer
	queues sync.Map // by topic
}

func (b *broker) Connect(_ context.Context, source string) (sink.Producer, error) {
	started, err := b.startClient("cdc-" + source)
	if err != nil {
		return nil, err
	}
	return &producer{broker: b, client: started}, nil
}

func (b *broker) startClient(group string) (rocketmq.Producer, error) {
	login, err := b.login()
	if err != nil {
		return nil, err
	}
	// Under a name of its own it shares no connection. A compressed body is not the same bytes to every client.
	c, err := rocketmq.NewProducer(client.WithNsResolver(b), client.WithCredentials(login), client.WithTls(b.TLS),
		client.WithGroupName(group), client.WithInstanceName(rand.Text()), client.WithQueueSelector(client.NewManualQueueSelector()),
		client.WithRetry(0), client.WithSendMsgTimeout(sink.Timeout), client.WithDefaultTopicQueueNums(newQueues), client.WithCompressMsgBodyOverHowmuch(math.MaxInt32))
	if err == nil {
		err = c.Start()
	}
	return c, explain(err)
}

func (p *producer) Prepare(ctx context.Context, topic string) (int, error) {
	if _, ready := p.queues.Load(topic); !ready {
		queues, err := p.queuesOf(ctx, topic)
		if err != nil {
			return 0, err
		}
		p.queues.Store(topic, queues)
	}
	return p.MaxMessageBytes, nil
}

func (p *producer) queueOf(r *sink.Record) *primitive.MessageQueue {
	loaded, _ := p.queues.Load(r.Topic)
	queues := loaded.([]*primitive.MessageQueue) // it has been prepared
	return queues[crc32.ChecksumIEEE(r.Key)%uint32(len(queues))]
}

// Send has one request on its way to each queue at a time, as a broker handles those of one connection in any order.
func (p *producer) Send(ctx context.Context, records []sink.Record) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, lane := range sink.Lanes(records, p.queueOf) {
		group.Go(func() error { return p.sendLane(ctx, lane) })
	}
	return group.Wait()
}

func (p *producer) sendLane(ctx context.Context, lane []*sink.Record) error {
	const overhead = 400 // what the broker stores with each message, which counts towards its limit
	queue, limit := p.queueOf(lane[0]), min(512<<10, p.MaxMessageBytes/2)
	for len(lane) > 0 {
		var batch []*primitive.Message
		for size := 0; len(lane) > 0 && (size == 0 || size+lane[0].Size() < limit); lane = lane[1:] {
			batch, size = append(batch, messageOf(lane[0], queue)), size+lane[0].Size()+overhead
		}
		result, err := p.client.SendSync(ctx, batch...)
		if err != nil {
			return explain(err)
		} else if result.Status != primitive.SendOK {
			return problem.Passing("RocketMQ has not flushed or replicated a message in time").WithFix("look at the broker's disk and its slaves")
		}
	}
	return nil
}

func (p *producer) Close() error { return p.client.Shutdown() }
