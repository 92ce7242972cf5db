package testenv

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/twmb/franz-go/pkg/kgo"
)

type pulsarClient struct{ *Broker }

func (b *Broker) asPulsar(ctx context.Context) error {
	jvm, err := brokerJVM(ctx, b.Server, "org.apache.pulsar:pulsar-broker:4.2.4", "org.apache.pulsar:pulsar:4.2.4:import")
	if err != nil {
		return err
	}
	key, encode := []byte(rand.Text()+rand.Text()), base64.RawURLEncoding.EncodeToString
	claims, signature := encode([]byte(`{"alg":"HS256"}`))+"."+encode([]byte(`{"sub":"admin"}`)), hmac.New(sha256.New, key)
	signature.Write([]byte(claims))
	b.Secret = claims + "." + encode(signature.Sum(nil))

	address, listener := b.Addr(), ""
	if c := b.certificate; c != nil {
		address, listener = b.ports[2].addr(), fmt.Sprintf("brokerServicePortTls=%s\ntlsCertificateFilePath=%s\ntlsKeyFilePath=%s", b.ports[2].number, c.CAFile, c.File)
	}
	_, member := b.trust()
	client := pulsarClient{b}
	b.brokerClient, b.Sink = client, fmt.Sprintf(`pulsar: {url: "pulsar://%s", token: %s%s}`, address, b.Secret, member)
	b.command = func() command {
		return jvm("org.apache.pulsar.PulsarStandaloneStarter", "--config", b.path("pulsar.conf"), "-nfw", "-nss", "--bookkeeper-port", b.ports[1].number)
	}
	b.ready = func(ctx context.Context) error {
		if err := b.listens(ctx); err != nil {
			return err
		}
		return client.Declare(ctx, "probe")
	}
	return b.write("pulsar.conf", fmt.Sprintf(`clusterName=standalone
bindAddress=%[1]s
advertisedAddress=%[1]s
allowLoopback=true
brokerServicePort=%[2]s
webServicePort=%[3]s
managedLedgerDefaultEnsembleSize=1
managedLedgerDefaultWriteQuorum=1
managedLedgerDefaultAckQuorum=1
journalSyncData=true
diskUsageThreshold=0.99
diskUsageWarnThreshold=0.99
brokerDeduplicationEnabled=true
authenticationEnabled=true
authenticationProviders=org.apache.pulsar.broker.authentication.AuthenticationProviderToken
tokenSecretKey=data:;base64,%[4]s
brokerClientAuthenticationPlugin=org.apache.pulsar.client.impl.auth.AuthenticationToken
brokerClientAuthenticationParameters=token:%[5]s
%[6]s
`, loopback, b.port.number, b.ports[0].number, base64.StdEncoding.EncodeToString(key), b.Secret, listener))
}

func (c pulsarClient) with(use func(pulsar.Client) error) error {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: "pulsar://" + c.Addr(), Authentication: pulsar.NewAuthenticationToken(c.Secret), Logger: log.DefaultNopLogger()})
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

func subscription(topic string) pulsar.ConsumerOptions {
	return pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "audit", Type: pulsar.KeyShared, SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest}
}

func (c pulsarClient) Declare(_ context.Context, topic string) error {
	return c.with(func(client pulsar.Client) error {
		_, err := client.Subscribe(subscription(topic))
		return err
	})
}

// Consume has two consumers share the keys. Each notes its number as a record's partition.
func (c pulsarClient) Consume(ctx context.Context, topic string, each func(*kgo.Record)) {
	again(ctx, func() {
		_ = c.with(func(client pulsar.Client) error { // after any error it connects again
			var consumers [2]pulsar.Consumer
			for i := range consumers {
				var err error
				if consumers[i], err = client.Subscribe(subscription(topic)); err != nil {
					return err
				}
			}
			var reading sync.WaitGroup
			for i, consumer := range consumers {
				reading.Go(func() {
					for m, err := consumer.Receive(ctx); err == nil; m, err = consumer.Receive(ctx) {
						r := received(topic, m.Key(), m.Payload(), m.Properties())
						r.Partition = int32(i)
						each(r)
						_ = consumer.Ack(m) // or it comes again
					}
				})
			}
			reading.Wait()
			return nil
		})
	})
}

func (c pulsarClient) Flood(ctx context.Context, records []*kgo.Record) error {
	return c.with(func(client pulsar.Client) error {
		p, err := client.CreateProducer(pulsar.ProducerOptions{Topic: records[0].Topic, BatcherBuilderType: pulsar.KeyBasedBatchBuilder, MaxPendingMessages: 1 << 15, SendTimeout: time.Minute})
		if err != nil {
			return err
		}
		answers := make(chan error, len(records))
		for _, r := range records {
			p.SendAsync(ctx, &pulsar.ProducerMessage{Key: string(r.Key), Payload: r.Value, Properties: propertiesOf(r)}, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { answers <- err })
		}
		for i := 0; i < len(records) && err == nil; i++ {
			err = <-answers
		}
		return err
	})
}
