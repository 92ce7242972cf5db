package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
	"golang.org/x/sys/unix"
)

// patience is how long one operation may take, retries included. The reader
// waits behind it, and must not hold on to its database for longer.
const patience = 10 * time.Second

// sarama's own statistics cost time on every request, and nothing reads them.
var disableSaramaMetrics = sync.OnceFunc(func() { metrics.UseNilMetrics = true })

// A conn is a sarama client that can be interrupted. sarama takes no context,
// so ending a call early means cutting every socket, after which the conn is spent.
type conn struct {
	opts   Options
	client sarama.Client
	admin  sarama.ClusterAdmin
	dialer *dialer
}

func (s *Store) connect(ctx context.Context) (*conn, error) {
	disableSaramaMetrics()
	c := &conn{opts: s.opts, dialer: newDialer()}

	config := sarama.NewConfig()
	config.ClientID = "cdc"
	config.Version = sarama.V2_8_0_0
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, c.dialer
	config.Net.ReadTimeout = patience
	config.Metadata.Full = false
	config.Metadata.AllowAutoTopicCreation = false
	config.Metadata.Retry.Max = 0 // retry does this, and knows the deadline
	config.Admin.Timeout = patience
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	if err := s.secure(config); err != nil {
		return nil, err
	}

	err := c.within(ctx, patience, func(context.Context) (err error) {
		if c.client, err = sarama.NewClient(s.opts.Brokers, config); err != nil {
			return err
		}
		if err := c.refreshBrokers(); err != nil {
			return err
		}
		c.admin, err = sarama.NewClusterAdminFromClient(c.client)
		return err
	})
	if err != nil {
		c.close()
		return nil, cmp.Or(s.opts.refusal(err), unreachable(s.opts.Brokers, c.dialer.lastFailure(), err))
	}
	return c, nil
}

// within runs op, and interrupts it when ctx ends or the time is up.
func (c *conn) within(ctx context.Context, limit time.Duration, op func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(ctx, c.dialer.cut)()

	c.dialer.setFailure(nil) // an outage that is over must not take the blame
	err := op(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return timedOut(limit, c.dialer.lastFailure(), err)
	}
	return err
}

// refreshBrokers learns which brokers there are now. Asking for no topic would
// mean asking for all, so it asks for one that need not exist.
func (c *conn) refreshBrokers() error {
	err := c.client.RefreshMetadata("cdc")
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) || errors.Is(err, sarama.ErrTopicAuthorizationFailed) || errors.Is(err, sarama.ErrLeaderNotAvailable) {
		return nil
	}
	return err
}

func (c *conn) spent() bool { return c.dialer.ctx.Err() != nil }

func (c *conn) close() {
	c.dialer.cut()
	if c.client != nil {
		_ = c.client.Close() // it can only complain of the sockets just cut
	}
}

// retry repeats op for as long as it fails in a way that Kafka expects clients
// to ride out, such as a change of leader.
func retry(ctx context.Context, op func() error) error {
	var previous error
	// The first pauses are tiny because the usual cause, the previous
	// transaction still closing, is over in a fraction of a millisecond.
	for pause := 200 * time.Microsecond; ; pause = min(pause+pause/2, 250*time.Millisecond) {
		err := op()
		if err == nil || !retriable(err) {
			return err
		}
		if ctx.Err() != nil {
			return cmp.Or(previous, err) // err tells only that its socket was cut
		}
		if previous = err; pause < time.Millisecond {
			// Go's timers round such a pause up to a millisecond, and every commit would wait for that.
			_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(pause.Nanoseconds())))
			continue
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// A dialer opens sockets that one call can close.
type dialer struct {
	ctx context.Context
	cut context.CancelFunc

	mu      sync.Mutex
	failure error
}

func newDialer() *dialer {
	d := &dialer{}
	d.ctx, d.cut = context.WithCancel(context.Background())
	return d
}

func (d *dialer) Dial(network, addr string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: patience / 3}).DialContext(d.ctx, network, addr)
	if err != nil {
		if d.ctx.Err() == nil {
			d.setFailure(fmt.Errorf("%s: %w", addr, errors.Unwrap(err)))
		}
		return nil, err
	}
	return &cuttable{socket, context.AfterFunc(d.ctx, func() { _ = socket.Close() })}, nil
}

func (d *dialer) setFailure(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure = err
}

// lastFailure returns why a broker could last not be dialled. sarama's errors leave that out.
func (d *dialer) lastFailure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failure
}

type cuttable struct {
	net.Conn
	forget func() bool
}

func (c *cuttable) Close() error {
	c.forget()
	return c.Conn.Close()
}
