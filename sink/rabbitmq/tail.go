package rabbitmq

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// A follower must not bind a queue to the events' exchange: a message that only it took would count as
// sent. It binds to another, to which producers copy their messages for as long as a probe finds someone there.
func (b *broker) tailExchange() string { return b.Exchange + ".tail" }

const probeInterval = time.Second

// A mirror is a producer's side of that. Nothing that goes wrong with it concerns the events.
type mirror struct {
	publisher *publisher
	probed    time.Time
	heard     bool
	refused   bool
}

func (m *mirror) copy(p *producer, records []sink.Record, progress func()) {
	if time.Since(m.probed) > probeInterval && !m.refused {
		m.probed = time.Now()
		err := m.probe(p)
		_, unheard := errors.AsType[unroutable](err)
		m.heard, m.refused = err == nil, err != nil && !unheard && !errors.Is(err, errRejected)
	}
	for i := 0; i < len(records) && m.heard; i++ {
		message := messageOf(&records[i])
		message.DeliveryMode = amqp.Transient
		m.heard = m.publisher.Publish(p.tailExchange(), records[i].Topic, false, false, message) == nil
		progress()
	}
}

func (m *mirror) probe(p *producer) (err error) {
	if m.publisher == nil {
		if m.publisher, err = p.conn.publisher(p.tailExchange(), amqp.ExchangeFanout); err != nil {
			return err
		}
	}
	confirmation, err := m.publisher.PublishWithDeferredConfirm(p.tailExchange(), "", true, false, amqp.Publishing{})
	if err != nil {
		return err
	}
	return m.publisher.await(confirmation)
}

func (b *broker) Follow(ctx context.Context, tail sink.Tail, each func(*sink.Record) error) error {
	if tail.FromBeginning {
		return problem.New("RabbitMQ keeps no messages for cdc to read again").WithFix("leave out --from-beginning")
	}
	c, err := b.dial(ctx, "cdc tail")
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, c.cut)()
	channel, deliveries, err := b.subscribe(c)
	if err != nil {
		return b.explain(err)
	}
	defer channel.Close()
	time.Sleep(probeInterval) // after which every producer asks before it copies
	tail.Following([]string{"the exchange " + b.Exchange})
	for d := range deliveries {
		if tail.Wants(d.RoutingKey) {
			err = each(recordOf(&d))
		}
		if err := errors.Join(err, d.Ack(false)); err != nil {
			return err
		}
	}
	return errors.Join(ctx.Err(), b.explain(amqp.ErrClosed))
}

// subscribe makes a queue that goes with the connection, and drops its oldest messages when its reader is slow.
func (b *broker) subscribe(c *connection) (*amqp.Channel, <-chan amqp.Delivery, error) {
	channel, err := c.channel(b.tailExchange(), amqp.ExchangeFanout)
	if err != nil {
		return nil, nil, err
	}
	queue, err := channel.QueueDeclare("", false, true, true, false, amqp.Table{amqp.QueueMaxLenBytesArg: 32 << 20})
	if err == nil {
		err = errors.Join(channel.QueueBind(queue.Name, "", b.tailExchange(), false, nil), channel.Qos(100, 0, false))
	}
	if err != nil {
		return nil, nil, err
	}
	deliveries, err := channel.Consume(queue.Name, "", false, true, false, false, nil)
	return channel, deliveries, err
}
