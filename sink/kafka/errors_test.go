package kafka

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/testenv"
)

func TestUnreachableBroker(t *testing.T) {
	f := newFixture(t, ExactlyOnce)
	proxy, err := testenv.StartProxy(broker.Brokers()[0])
	f.check(err)
	defer proxy.Close()
	f.store.opts.Brokers = []string{proxy.Addr()}

	proxy.Down()
	_, err = f.store.Peek(f.Context(), f.source)
	f.wantProblem(err, false, "cannot be reached at "+proxy.Addr(), "connection refused", "sink.kafka.brokers")

	f.check(proxy.Heal())
	proxy.Blackhole()
	_, err = f.store.Peek(f.briefly(), f.source)
	f.wantProblem(err, false, "cannot be reached at "+proxy.Addr(), "did not answer")
	if strings.Count(err.Error(), "Fix:") != 1 {
		t.Errorf("want one fix in: %v", err)
	}
}

// briefly spares a test the whole of the store's patience.
func (f *fixture) briefly() context.Context {
	ctx, cancel := context.WithTimeout(f.Context(), 3*time.Second)
	f.Cleanup(cancel)
	return ctx
}

func TestMisconfiguredBroker(t *testing.T) {
	f := newFixture(t, AtLeastOnce)
	lone, err := testenv.StartKafka(f.Context(), testenv.KafkaOptions{
		Proxied:  true,
		Settings: map[string]string{"transaction.state.log.replication.factor": "3"},
	})
	f.check(err)
	defer lone.Close()
	node := lone.Node(0)
	f.store.opts.Brokers = []string{node.Addr()}
	f.commit(f.claim(""), "1", "a") // the way out that the message offers

	f.store.opts.Delivery = ExactlyOnce
	_, _, err = f.store.Claim(f.briefly(), f.source)
	for _, err := range []error{err, f.store.Check(f.briefly(), f.source, nil)} {
		f.wantProblem(err, false, "transaction.state.log.replication.factor=1", "at-least-once")
	}

	node.Proxy.Down() // which is what the broker advertises
	f.wantProblem(f.store.Check(f.briefly(), f.source, nil), false, node.Proxy.Addr(), "advertised.listeners")
}

func TestRegisterGetsOverAnOutage(t *testing.T) {
	f := newFixture(t, AtLeastOnce)
	p := f.claim("").producer
	first := p.id
	reachable := p.conn.dialer
	down := newDialer()
	down.cut()
	p.conn.client.Config().Net.Proxy.Dialer = down
	f.check(p.conn.client.RefreshBrokers(broker.Brokers())) // which drops the open connections
	f.wantError(p.register(), sarama.ErrOutOfBrokers)

	p.conn.client.Config().Net.Proxy.Dialer = reachable
	if f.check(p.register()); p.id == first {
		t.Error("the producer has no new id")
	}
}

func TestInterruptedRetryKeepsTheBrokersAnswer(t *testing.T) {
	f := newFixture(t, ExactlyOnce)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	answered := false
	f.wantError(retry(ctx, func() error {
		if !answered {
			answered = true
			return sarama.ErrNotEnoughReplicas
		}
		cancel()
		return net.ErrClosed
	}), sarama.ErrNotEnoughReplicas)
}

func TestTimeoutDoesNotBlameAnEarlierOutage(t *testing.T) {
	f := newFixture(t, ExactlyOnce)
	proxy, err := testenv.StartProxy(broker.Brokers()[0])
	f.check(err)
	defer proxy.Close()
	proxy.Down()
	c := f.claim("").conn
	_, err = c.dialer.Dial("tcp", proxy.Addr())
	f.wantProblem(err, false, "connection refused")

	err = c.within(f.Context(), time.Millisecond, func(ctx context.Context) error {
		<-ctx.Done()
		return sarama.ErrNotEnoughReplicas
	})
	f.wantProblem(err, false, sarama.ErrNotEnoughReplicas.Error())
}

func TestRefusalNamesOnlyTheACLsThatItsOwnerNeeds(t *testing.T) {
	for _, tt := range []struct{ owner, named, unnamed string }{
		{"shop", "shop.dead-letters", "shop.consumer"},
		{"again.replay", "again.replay.checkpoints", "dead-letters"},
		{"shop.archive", "cdc.shop.archive", "dead-letters"},
		{"billing.consumer", "cdc.billing.consumer.redelivery", "checkpoints"},
	} {
		if said := explain(tt.owner, sarama.ErrTopicAuthorizationFailed).Error(); !strings.Contains(said, tt.named) || strings.Contains(said, tt.unnamed) {
			t.Errorf("want %s and no %s in: %s", tt.named, tt.unnamed, said)
		}
	}
}
