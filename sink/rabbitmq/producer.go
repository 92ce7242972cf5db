package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

// A publisher is a channel on which the broker says what has become of each message.
type publisher struct {
	*amqp.Channel
	returned chan amqp.Return // a message comes here before its confirmation
	closed   chan *amqp.Error
}

func (c *connection) publisher(exchange, kind string) (*publisher, error) {
	channel, err := c.channel(exchange, kind)
	if err != nil {
		return nil, err
	}
	return &publisher{channel, channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))}, channel.Confirm(false)
}

// await returns nil if a queue has a message, and none has come back so far.
func (p *publisher) await(confirmation *amqp.DeferredConfirmation) error {
	var back amqp.Return
	var cameBack bool
	select {
	case back, cameBack = <-p.returned:
	case <-confirmation.Done():
		select {
		case back, cameBack = <-p.returned:
		default:
		}
	}
	switch {
	case cameBack:
		return unroutable(back.RoutingKey)
	case p.IsClosed(): // and a return may have been lost
		return p.cause(amqp.ErrClosed)
	case !confirmation.Acked():
		return errRejected
	}
	return nil
}

// cause returns why the broker has closed the channel, if it has said so.
func (p *publisher) cause(err error) error {
	select {
	case said := <-p.closed:
		if said != nil {
			return said
		}
	case <-time.After(100 * time.Millisecond):
	}
	return err
}

// unroutable is the topic of a message that no queue has taken.
type unroutable string

func (u unroutable) Error() string { return "no queue takes " + string(u) }

var errRejected = problem.Passing("RabbitMQ has rejected a message").WithFix("drain the queue that is at its length limit, or bring back the nodes of one that is down")

type producer struct {
	*broker
	conn      *connection
	publisher *publisher
	mirror    mirror
}

func (b *broker) Connect(ctx context.Context, source string) (sink.Producer, error) {
	c, err := b.dial(ctx, "cdc "+source)
	if err != nil {
		return nil, err
	}
	defer c.limit(ctx)()
	p := &producer{broker: b, conn: c}
	if p.publisher, err = c.publisher(b.Exchange, amqp.ExchangeTopic); err != nil {
		c.Close()
		return nil, b.explain(err)
	}
	return p, nil
}

func (p *producer) Prepare(context.Context, string) (int, error) { return p.MaxMessageBytes, nil }

func (p *producer) Send(ctx context.Context, records []sink.Record) error {
	watchdog := time.AfterFunc(sink.Timeout, p.conn.cut)
	defer watchdog.Stop()
	defer context.AfterFunc(ctx, p.conn.cut)()
	progress := func() { watchdog.Reset(sink.Timeout) }

	lanes := sink.Lanes(records, sink.ByKey)
	var err error
	// The topic that has failed goes first and alone, or each try would repeat the others.
	if i := slices.IndexFunc(lanes, func(lane []*sink.Record) bool { return lane[0].Topic == p.unrouted.Load() }); i >= 0 {
		err, lanes[i] = p.send([][]*sink.Record{lanes[i][:1]}, progress), lanes[i][1:]
		p.unrouted.Store("")
	}
	if err == nil {
		err = p.send(lanes, progress)
	}
	switch topic, unrouted := errors.AsType[unroutable](err); {
	case err == nil:
		p.mirror.copy(p, records, progress)
		return nil
	case unrouted:
		p.unrouted.Store(string(topic))
		return problem.Passing("no queue in RabbitMQ takes the topic %s, so its events wait", string(topic)).
			WithFix("bind a durable queue to the exchange %s, with that routing key or with #", p.Exchange)
	case errors.Is(err, errRejected):
		return err
	case !watchdog.Stop():
		return problem.Passing("RabbitMQ has confirmed nothing for %v", sink.Timeout).WithFix("see whether it has a memory or disk alarm")
	}
	return p.explain(err)
}

// send has one message of each lane on its way at a time, as a queue may reject one and take the next.
func (p *producer) send(lanes [][]*sink.Record, progress func()) error {
	type flight struct {
		confirmation *amqp.DeferredConfirmation // of the lane's last message, if it has had one
		rest         []*sink.Record
	}
	queue := make(chan flight, len(lanes))
	for _, lane := range lanes {
		queue <- flight{rest: lane}
	}
	for len(queue) > 0 {
		f := <-queue
		if f.confirmation != nil {
			if err := p.publisher.await(f.confirmation); err != nil {
				return err
			}
		}
		if progress(); len(f.rest) == 0 {
			continue
		}
		confirmation, err := p.publisher.PublishWithDeferredConfirm(p.Exchange, f.rest[0].Topic, true, false, messageOf(f.rest[0]))
		if err != nil {
			return p.publisher.cause(err)
		}
		queue <- flight{confirmation, f.rest[1:]}
	}
	return nil
}

func (p *producer) Close() error {
	go func() {
		for open := true; open; { // or the client would wait for room there
			_, open = <-p.publisher.returned
		}
	}()
	return p.conn.Close()
}
