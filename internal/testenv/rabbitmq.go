package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

type rabbitClient struct{ *Broker }

func (b *Broker) asRabbitMQ(ctx context.Context) error {
	bin, err := conda(ctx, "rabbitmq-server", "4.2.5")
	if err != nil {
		return err
	}
	// Left to itself it would start an epmd that outlives us.
	epmd, err := b.startHelper(ctx, "epmd", func(s *Server) command {
		return command{path: filepath.Join(bin, "epmd"), args: []string{"-address", loopback, "-port", s.port.number}}
	})
	if err != nil {
		return err
	}
	listener := "listeners.tcp.default = " + b.Addr()
	if c := b.certificate; c != nil {
		listener = fmt.Sprintf("listeners.tcp = none\nlisteners.ssl.default = %s\nssl_options.certfile = %s\nssl_options.keyfile = %[2]s\nssl_options.verify = verify_none", b.Addr(), c.File)
	}
	_, member := b.trust()
	b.brokerClient, b.Sink = rabbitClient{b}, fmt.Sprintf(`rabbitmq: {url: %q%s}`, b.adminURL("amqp", ""), member)
	b.command = func() command {
		return command{path: filepath.Join(bin, "rabbitmq-server"), dir: b.scratch.dir, env: []string{
			"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + b.scratch.dir, "ERL_EPMD_ADDRESS=" + loopback, "ERL_EPMD_PORT=" + epmd.port.number,
			"RABBITMQ_CONFIG_FILE=" + b.path("rabbitmq.conf"), "RABBITMQ_MNESIA_BASE=" + b.path("data"), "RABBITMQ_LOG_BASE=" + b.scratch.dir, "RABBITMQ_LOGS=-",
			"RABBITMQ_ENABLED_PLUGINS_FILE=" + b.path("plugins"), "RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT=" + b.ports[0].number,
			"RABBITMQ_ALLOW_INPUT=1", // with which the script becomes the server, and does not fork it
			// Erlang's busy waiting starves it on a loaded machine.
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -noinput -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		}}
	}
	b.ready = func(context.Context) error { return b.OnChannel(func(*amqp.Channel) error { return nil }) }
	return errors.Join(b.write("plugins", "[]."), b.write("rabbitmq.conf", fmt.Sprintf("%s\ndefault_user = %s\ndefault_pass = %s\n", listener, adminUser, adminPassword)))
}

// OnChannel gives use a new connection to a RabbitMQ, which has the exchange "cdc".
func (b *Broker) OnChannel(use func(*amqp.Channel) error) error {
	secure, _ := b.trust()
	conn, err := amqp.DialTLS(b.adminURL(map[bool]string{false: "amqp", true: "amqps"}[secure != nil], ""), secure)
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err == nil {
		err = channel.ExchangeDeclare("cdc", amqp.ExchangeTopic, true, false, false, false, nil)
	}
	if err != nil {
		return err
	}
	return use(channel)
}

func (c rabbitClient) Declare(_ context.Context, topic string) error {
	return c.OnChannel(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(topic, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
		return errors.Join(err, channel.QueueBind(topic, topic, "cdc", false, nil))
	})
}

func (c rabbitClient) Consume(ctx context.Context, topic string, each func(*kgo.Record)) {
	again(ctx, func() {
		_ = c.OnChannel(func(channel *amqp.Channel) error { // after any error it connects again
			if err := channel.Qos(2000, 0, false); err != nil {
				return err
			}
			deliveries, err := channel.ConsumeWithContext(ctx, topic, "", false, false, false, false, nil)
			if err != nil {
				return err
			}
			for d := range deliveries {
				headers := map[string]string{"message-id": d.MessageId, "delivery-mode": fmt.Sprint(d.DeliveryMode)}
				for name, value := range d.Headers {
					headers[name] = fmt.Sprint(value)
				}
				each(received(d.RoutingKey, headers["key"], d.Body, headers))
				_ = d.Ack(false) // or it comes again
			}
			return nil
		})
	})
}

func (c rabbitClient) Flood(_ context.Context, records []*kgo.Record) error {
	return c.OnChannel(func(channel *amqp.Channel) error {
		err := channel.Confirm(false)
		var confirmations []*amqp.DeferredConfirmation
		for i := 0; i < len(records) && err == nil; i++ {
			r := records[i]
			headers := amqp.Table{"key": string(r.Key)}
			for _, h := range r.Headers {
				headers[h.Key] = string(h.Value)
			}
			var confirmation *amqp.DeferredConfirmation
			confirmation, err = channel.PublishWithDeferredConfirm("cdc", r.Topic, true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: headers, Body: r.Value})
			confirmations = append(confirmations, confirmation)
		}
		if err == nil && slices.ContainsFunc(confirmations, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
			return errors.New("a message was rejected")
		}
		return err
	})
}
