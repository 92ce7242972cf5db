package pulsar

import (
	"context"
	"crypto/rand"
	"regexp"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/cdc/cdc/sink"
)

// Follow subscribes to the whole namespace, as only that lists topics without the admin API. The subscription leaves nothing behind.
func (b *broker) Follow(ctx context.Context, tail sink.Tail, each func(*sink.Record) error) error {
	client, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	var oldest time.Time
	if !tail.FromBeginning { // a subscription that the broker has dropped, as when a topic moves, starts again at the beginning
		oldest = time.Now().Add(-clockSkew)
	}
	consumer, err := b.subscribe(client, tail.FromBeginning)
	if err != nil {
		return b.explain(err)
	}
	defer consumer.Close()
	tail.Following([]string{"the namespace " + b.Namespace})
	for {
		m, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		topic := partition.ReplaceAllString(strings.TrimPrefix(m.Topic(), b.prefix()), "")
		if !tail.Wants(topic) || m.PublishTime().Before(oldest) {
			continue
		}
		if err := each(recordOf(topic, m)); err != nil {
			return err
		}
	}
}

// clockSkew is how far a publisher's clock may be behind this one.
const clockSkew = 5 * time.Minute

// subscribe returns a consumer that reads a later topic from its beginning, as it finds one only after its first messages.
// A consumer has one starting point for all topics, so another first puts the subscription at the end of those that exist.
func (b *broker) subscribe(client pulsar.Client, fromBeginning bool) (pulsar.Consumer, error) {
	options := pulsar.ConsumerOptions{
		TopicsPattern: b.prefix() + "_?[^_].*", ReceiverQueueSize: 100, AutoDiscoveryPeriod: time.Hour,
		SubscriptionName: "cdc-tail-" + rand.Text(), SubscriptionMode: pulsar.NonDurable, Type: pulsar.Failover,
	}
	if !fromBeginning {
		placeholder, err := client.Subscribe(options)
		if err != nil {
			return nil, err
		}
		defer placeholder.Close() // what it was sent meanwhile then goes to the other
	}
	options.SubscriptionInitialPosition, options.AutoDiscoveryPeriod = pulsar.SubscriptionPositionEarliest, time.Second
	return client.Subscribe(options)
}

var partition = regexp.MustCompile(partitionMark + `\d+$`)
