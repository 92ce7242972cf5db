package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

// startSink returns the block under `sink:`. Any broker but Kafka is the process's own.
func (p *process) startSink(t *testing.T, l layout) string {
	if l.sink == "" {
		return fmt.Sprintf("kafka: {brokers: %q, delivery: %s, topics: {partitions: 3}}", strings.Join(cluster.Brokers(), ","), l.delivery)
	}
	t.Setenv("JAVA_TOOL_OPTIONS", quickJVM)
	var err error
	p.broker, err = testenv.StartBroker(t.Context(), l.sink, false)
	check(t, err)
	closeAtEnd(t, p.broker)
	p.name = l.sink
	return p.broker.Sink
}

// subscribe feeds a source's audits from the process's broker.
func (p *process) subscribe(t *testing.T, s *source) {
	topic := eventTopic(s.name)
	if p.name == "rocketmq" {
		topic = s.name + "-events"
	}
	check(t, p.broker.Declare(t.Context(), topic))
	go p.broker.Consume(t.Context(), topic, func(r *kgo.Record) {
		r.Topic = eventTopic(s.name)
		s.committed.see(r)
		s.uncommitted.see(r)
	})
}

func (p *process) brokerFaults() []fault {
	if p.broker == nil {
		return nil
	}
	faults := serverFaults(p.name, p.broker)
	faults[0].weight, faults[1].weight = 6, 3
	return append(faults, fault{kind: p.name + ": frozen", weight: 6, inject: func(ctx context.Context, random *rand.Rand) error {
		if err := p.broker.Freeze(); err != nil {
			return err
		}
		hold(ctx, random, 1, 14) // at times, longer than cdc waits
		return p.broker.Thaw()
	}})
}
