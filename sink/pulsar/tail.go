package pulsar

import (
	"context"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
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
	options := pulsar.ConsumerOptions{
		TopicsPattern: b.prefix() + "_?[^_].*", AutoDiscoveryPeriod: time.Second, ReceiverQueueSize: 100,
		SubscriptionName: "cdc-tail-" + rand.Text(), SubscriptionMode: pulsar.NonDurable,
	}
	if tail.FromBeginning {
		options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	}
	consumer, err := client.Subscribe(options)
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
		if topic := partition.ReplaceAllString(strings.TrimPrefix(m.Topic(), b.prefix()), ""); tail.Wants(topic) {
			if err := each(recordOf(topic, m)); err != nil {
				return err
			}
		}
	}
}

var partition = regexp.MustCompile(partitionMark + `\d+$`)

func recordOf(topic string, m pulsar.Message) *sink.Record {
	r := &sink.Record{Topic: topic, Key: []byte(m.Key()), Value: m.Payload()}
	for _, name := range slices.Sorted(maps.Keys(m.Properties())) {
		r.Headers = append(r.Headers, sink.Header{Key: name, Value: []byte(m.Properties()[name])})
	}
	return r
}
