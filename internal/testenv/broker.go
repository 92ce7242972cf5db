package testenv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Broker is one of those besides Kafka. It wants a login, and stores a message before it acknowledges it.
type Broker struct {
	*Server
	brokerClient
	// Sink is the block under `sink:` that reaches it, and Secret is the password or the token in that.
	Sink, Secret string

	certificate *Certificate // nil without TLS
	ports       []port
	helpers     []io.Closer
}

// A brokerClient shares no code with cdc's sinks.
type brokerClient interface {
	// Declare makes the broker keep a topic's messages from now on.
	Declare(ctx context.Context, topic string) error
	// Consume passes each a declared topic's messages, maybe from several goroutines, until ctx ends. It gets over restarts.
	Consume(ctx context.Context, topic string, each func(*kgo.Record))
	// Flood sends records as fast as a plain loop can, and returns once they are durable.
	Flood(ctx context.Context, records []*kgo.Record) error
}

// BrokerKinds are the keys under `sink:` for which there is a Broker.
var BrokerKinds = []string{"redis", "rabbitmq", "rocketmq", "pulsar"}

// StartBroker starts a new one, with TLS if that is asked for.
func StartBroker(ctx context.Context, kind string, secure bool) (*Broker, error) {
	server, err := newServer(kind)
	if err != nil {
		return nil, err
	}
	b := &Broker{Server: server, Secret: adminPassword}
	if secure {
		b.certificate, err = NewCertificate(b.scratch.dir, kind)
	}
	for i := 0; i < 4 && err == nil; i++ {
		var p port
		p, err = reservePort()
		b.ports = append(b.ports, p)
	}
	if err == nil {
		prepare := map[string]func(context.Context) error{"redis": b.asRedis, "rabbitmq": b.asRabbitMQ, "rocketmq": b.asRocketMQ, "pulsar": b.asPulsar}
		err = prepare[kind](ctx)
	}
	if err == nil {
		err = b.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Close kills the broker and what it needs, and removes their data.
func (b *Broker) Close() error {
	for _, p := range b.ports {
		defer p.release()
	}
	for _, helper := range b.helpers {
		defer helper.Close()
	}
	return b.Server.Close()
}

// startHelper starts a further server, which listens at a port of its own and is not restarted with the broker.
func (b *Broker) startHelper(ctx context.Context, name string, run func(*Server) command) (*Server, error) {
	helper, err := newServer(name)
	if err != nil {
		return nil, err
	}
	b.helpers = append(b.helpers, helper)
	helper.command, helper.ready = func() command { return run(helper) }, helper.listens
	return helper, helper.Start(ctx)
}

// trust returns a client's TLS configuration, and the member of the sink's block that says the same.
func (b *Broker) trust() (*tls.Config, string) {
	if b.certificate == nil {
		return nil, ""
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: loopback}
	config.RootCAs.AppendCertsFromPEM([]byte(b.certificate.PEM))
	return config, ", tls: {ca_file: " + b.certificate.CAFile + "}"
}

func (s *Server) write(name, text string) error {
	return os.WriteFile(s.path(name), []byte(text), 0o600)
}

// again calls try until ctx ends.
func again(ctx context.Context, try func()) {
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		try()
	}
}

// received makes a record of a message whose properties are text.
func received(topic, key string, value []byte, properties map[string]string) *kgo.Record {
	r := &kgo.Record{Topic: topic, Key: []byte(key), Value: value, Timestamp: time.Now()}
	for name, text := range properties {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
	}
	return r
}

func propertiesOf(r *kgo.Record) map[string]string {
	properties := map[string]string{}
	for _, h := range r.Headers {
		properties[h.Key] = string(h.Value)
	}
	return properties
}
