package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/twmb/franz-go/pkg/kgo"
)

type rocketClient struct{ names primitive.NsResolver }

var rocketLogin = primitive.Credentials{AccessKey: adminUser, SecretKey: adminPassword}

// A server takes TLS and plain connections at the same port.
func (b *Broker) asRocketMQ(ctx context.Context) error {
	jvm, err := brokerJVM(ctx, b.Server, "org.apache.rocketmq:rocketmq-namesrv:5.5.1", "org.apache.rocketmq:rocketmq-broker:5.5.1")
	if err != nil {
		return err
	}
	options := []string{"-Dtls.server.mode=disabled"}
	if c := b.certificate; c != nil {
		options = []string{"-Dtls.test.mode.enable=false", "-Dtls.server.keyPath=" + c.File, "-Dtls.server.certPath=" + c.CAFile}
	}
	names, err := b.startHelper(ctx, "namesrv", func(s *Server) command {
		_ = s.write("namesrv.conf", "bindAddress="+loopback+"\nlistenPort="+s.port.number) // or it says what it lacks
		return jvm(append(options, "org.apache.rocketmq.namesrv.NamesrvStartup", "-c", s.path("namesrv.conf"))...)
	})
	if err != nil {
		return err
	}
	rlog.SetLogLevel("fatal")
	client := rocketClient{primitive.NewPassthroughResolver([]string{names.Addr()})}
	b.brokerClient = client
	b.Sink = fmt.Sprintf(`rocketmq: {name_servers: "localhost:%s", access_key: %s, secret_key: %s, tls: %t, insecure_skip_verify: %[4]t}`,
		names.port.number, adminUser, adminPassword, b.certificate != nil)
	b.command = func() command {
		return jvm(append(options, "org.apache.rocketmq.broker.BrokerStartup", "-c", b.path("broker.conf"))...)
	}
	b.ready = func(ctx context.Context) error {
		if err := b.listens(ctx); err != nil {
			return err
		}
		return client.Flood(ctx, []*kgo.Record{{Topic: "probe", Value: []byte("x")}})
	}
	return b.write("broker.conf", fmt.Sprintf(`brokerName=main
brokerIP1=%[1]s
brokerIP2=%[1]s
bindAddress=%[1]s
listenPort=%[2]s
haListenPort=%[3]s
namesrvAddr=%[4]s
storePathRootDir=%[5]s
mappedFileSizeCommitLog=134217728
maxHashSlotNum=100000
maxIndexNum=2000000
flushDiskType=SYNC_FLUSH
diskMaxUsedSpaceRatio=95
timerWheelEnable=false
authenticationEnabled=true
authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider
initAuthenticationUser={"username":%[6]q,"password":%[7]q}
innerClientAuthenticationCredentials={"accessKey":%[6]q,"secretKey":%[7]q}
`, loopback, b.port.number, b.ports[0].number, names.Addr(), b.path("store"), adminUser, adminPassword))
}

func (rocketClient) Declare(context.Context, string) error { return nil }

func (c rocketClient) Consume(ctx context.Context, topic string, each func(*kgo.Record)) {
	var reading sync.WaitGroup
	again(ctx, func() { // until the topic exists
		puller, err := rocketmq.NewPullConsumer(consumer.WithNsResolver(c.names), consumer.WithCredentials(rocketLogin), consumer.WithGroupName("audit"), consumer.WithInstance(rand.Text()))
		if err != nil || errors.Join(puller.Assign(topic, nil), puller.Start()) != nil {
			return
		}
		defer func() { _ = puller.Shutdown() }()
		queues, _ := puller.GetTopicRouteInfo(topic)
		for _, queue := range queues {
			reading.Go(func() { readQueue(ctx, puller, queue, each) })
		}
		reading.Wait()
	})
}

func readQueue(ctx context.Context, puller rocketmq.PullConsumer, queue *primitive.MessageQueue, each func(*kgo.Record)) {
	var offset int64
	again(ctx, func() {
		for {
			result, err := puller.PullFrom(ctx, queue, offset, 1000)
			if err != nil || result.Status != primitive.PullFound {
				return
			}
			for _, m := range result.GetMessageExts() {
				r := received(m.Topic, m.GetProperty("__SHARDINGKEY"), m.Body, m.GetProperties())
				r.Partition, r.Offset = int32(queue.QueueId), m.QueueOffset
				each(r)
			}
			offset = result.NextBeginOffset
		}
	})
}

func (c rocketClient) Flood(ctx context.Context, records []*kgo.Record) error {
	p, err := rocketmq.NewProducer(producer.WithNsResolver(c.names), producer.WithCredentials(rocketLogin), producer.WithInstanceName(rand.Text()))
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _ = p.Shutdown() }()
	for chunk := range slices.Chunk(records, 500) {
		var batch []*primitive.Message
		for _, r := range chunk {
			m := primitive.NewMessage(r.Topic, r.Value)
			m.WithProperties(propertiesOf(r))
			batch = append(batch, m.WithShardingKey(string(r.Key)).WithKeys([]string{m.GetProperty("event_id")}))
		}
		if result, err := p.SendSync(ctx, batch...); err != nil || result.Status != primitive.SendOK {
			return errors.Join(err, errors.New("a batch was not stored"))
		}
	}
	return nil
}
