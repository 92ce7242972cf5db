// Package faults holds cdc to its promises while things break around it.
//
// Writers keep a ledger of what they commit, a seeded schedule injects faults
// into real servers and real cdc processes, and consumers that share no code
// with cdc hold the topics against the ledger.
//
// CDC_FAULT_SEED repeats a run's choices, though not their exact timing.
// CDC_SOAK_SCALE, such as 0.2, shortens TestSoak, which needs -tags soak.
package faults

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

// stall is how long anything may take to recover, whatever else is going wrong meanwhile.
const stall = 2 * time.Minute

// cluster is the three-broker Kafka that the tests use one after the other.
var cluster *testenv.Kafka

// Brokers that are killed every minute would spend more time optimising their code than running it.
const quickJVM = "-XX:TieredStopAtLevel=1"

var startCluster = sync.OnceValue(func() (err error) {
	if err := os.Setenv("JAVA_TOOL_OPTIONS", quickJVM); err != nil {
		return err
	}
	cluster, err = testenv.StartKafka(context.Background(), testenv.KafkaOptions{Brokers: 3, Proxied: true})
	return err
})

func TestMain(m *testing.M) {
	if settings := os.Getenv(receiverVariable); settings != "" {
		os.Exit(receive(settings))
	}
	m.Run()
	if cluster != nil {
		_ = cluster.Close() // the next run removes what is left
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closeAtEnd(t *testing.T, c io.Closer) { t.Cleanup(func() { _ = c.Close() }) }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// await polls until done reports true, and fails if that takes too long.
func await(ctx context.Context, what string, done func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stall, fmt.Errorf("waited %v for %s", stall, what))
	defer cancel()
	for !done() {
		if sleep(ctx, 25*time.Millisecond); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}
