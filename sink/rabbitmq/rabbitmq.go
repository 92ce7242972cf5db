// Package rabbitmq publishes persistent messages to a topic exchange, with the topic as their routing key.
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink"
)

// Options is the block sink.rabbitmq.
type Options struct {
	URL             secret.URL      `yaml:"url"`
	Password        secret.Text     `yaml:"password"`
	PasswordFile    string          `yaml:"password_file"`
	TLS             sink.TLSOptions `yaml:"tls"`
	Exchange        string          `yaml:"exchange"`
	MaxMessageBytes int             `yaml:"max_message_bytes"`
}

type broker struct {
	Options
	url *url.URL
	uri amqp.URI // with the defaults, but not all the options
	// unrouted is the last topic that no queue took.
	unrouted atomic.Value
}

// Open implements sink.Options.
func (o *Options) Open(resolve func(string) string) (_ sink.Broker, err error) {
	b := &broker{Options: *o}
	b.PasswordFile, b.Exchange, b.MaxMessageBytes = resolve(o.PasswordFile), cmp.Or(o.Exchange, "cdc"), cmp.Or(o.MaxMessageBytes, 16<<20)
	if b.url, err = url.Parse(strings.TrimSpace(o.URL.Reveal())); err == nil {
		if b.TLS != (sink.TLSOptions{}) && b.url.Scheme == "amqp" {
			b.url.Scheme = "amqps"
		}
		b.uri, err = amqp.ParseURI(b.url.String())
	}
	if err != nil { // which may quote the password
		return nil, problem.New("the url is missing, or is not one of AMQP").WithFix("write `url: amqp://USER:PASSWORD@HOST:5672/VHOST`, or amqps:// for TLS")
	}
	_, err = o.Password.Or(b.PasswordFile)
	return b, errors.Join(err, b.TLS.Resolve(resolve))
}

// A connection can be cut, as the client's calls ignore their contexts.
type connection struct {
	*amqp.Connection
	socket net.Conn
}

func (c *connection) cut() { c.socket.Close() }

// limit cuts the connection if ctx ends, or a sink.Timeout passes, before done is called.
func (c *connection) limit(ctx context.Context) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, sink.Timeout)
	stop := context.AfterFunc(ctx, c.cut)
	return func() { stop(); cancel() }
}

func (c *connection) Close() error {
	defer c.cut()
	return c.CloseDeadline(time.Now().Add(time.Second))
}

func (b *broker) dial(ctx context.Context, name string) (*connection, error) {
	password, passwordErr := b.Password.Or(b.PasswordFile)
	secure, tlsErr := b.TLS.Config()
	if err := errors.Join(passwordErr, tlsErr); err != nil {
		return nil, err
	}
	uri, address, c := b.uri, *b.url, new(connection)
	address.User = url.UserPassword(uri.Username, cmp.Or(password, uri.Password))
	config := amqp.Config{TLSClientConfig: secure, Properties: amqp.Table{"connection_name": name}, Dial: func(network, address string) (_ net.Conn, err error) {
		if c.socket, err = (&net.Dialer{Timeout: sink.Timeout / 2}).DialContext(ctx, network, address); err != nil {
			return nil, err
		}
		return c.socket, c.socket.SetDeadline(time.Now().Add(sink.Timeout)) // for the handshake
	}}
	var err error
	if c.Connection, err = amqp.DialConfig(address.String(), config); err == nil {
		return c, nil
	} else if c.socket != nil {
		c.cut()
	}
	if errors.Is(err, amqp.ErrCredentials) || errors.Is(err, amqp.ErrVhost) || codeOf(err) == amqp.NotAllowed {
		return nil, problem.New("RabbitMQ refused the login of %s to the virtual host %s", uri.Username, uri.Vhost).WithFix("correct the user, the password and the end of the url in sink.rabbitmq")
	}
	return nil, sink.Unreachable("RabbitMQ", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)), err)
}

func codeOf(err error) int {
	if said, ok := errors.AsType[*amqp.Error](err); ok && said != nil {
		return said.Code
	}
	return 0
}

func (b *broker) explain(err error) error {
	switch code := codeOf(err); {
	case err == nil:
		return nil
	case code == amqp.AccessRefused:
		return problem.New("RabbitMQ refused: %v", err).WithFix("give the user the write permission on the exchange %s, and configure if cdc is to declare it", b.Exchange)
	case code == amqp.PreconditionFailed:
		return problem.New("RabbitMQ refused: %v", err).WithFix("if a message is too large, set sink.rabbitmq.max_message_bytes to the broker's max_message_size")
	}
	return problem.Passing("RabbitMQ failed: %v", err)
}

// channel returns one on which an exchange exists. It declares only one that is missing, as that takes another permission.
func (c *connection) channel(exchange, kind string) (*amqp.Channel, error) {
	channel, err := c.Channel()
	if err == nil {
		err = channel.ExchangeDeclarePassive(exchange, kind, true, false, false, false, nil)
	}
	if codeOf(err) != amqp.NotFound {
		return channel, err
	}
	if channel, err = c.Channel(); err != nil {
		return nil, err
	}
	return channel, channel.ExchangeDeclare(exchange, kind, true, false, false, false, nil)
}

func (*broker) Rules() sink.Rules { return sink.Rules{Refuse: refuse} }

// Check can only log in: AMQP has no way to ask about permissions or bindings.
func (b *broker) Check(ctx context.Context, _ []string) error {
	c, err := b.dial(ctx, "cdc check")
	if err == nil {
		c.Close()
	}
	return err
}

func (*broker) Risks(context.Context) []*problem.Problem { return nil }
