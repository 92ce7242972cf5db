// Package e2e tests the cdc binary as its users meet it, on real servers.
//
// Tests share one server of each kind, on which each has a database, an account
// and topics of its own. A test that harms a server starts its own.
package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/cdc/cdc/internal/testenv"
)

var (
	sharedBinary = share(func(ctx context.Context) (*testenv.Binary, error) { return testenv.BuildCDC(ctx) })
	sharedKafka  = share(func(ctx context.Context) (*testenv.Kafka, error) {
		return testenv.StartKafka(ctx, testenv.KafkaOptions{})
	})
	sharedPostgres = share(func(ctx context.Context) (*testenv.Postgres, error) {
		return testenv.StartPostgres(ctx, testenv.PostgresOptions{})
	})
	sharedMySQL = share(func(ctx context.Context) (*testenv.MySQL, error) {
		return testenv.StartMySQL(ctx, testenv.MySQLOptions{})
	})
	sharedMySQLWithGTIDs = share(func(ctx context.Context) (*testenv.MySQL, error) {
		return testenv.StartMySQL(ctx, testenv.MySQLOptions{GTID: true})
	})
)

var started = make(chan io.Closer, 16)

// share returns a function that starts something when a test first needs it.
func share[T io.Closer](start func(context.Context) (T, error)) func(*testing.T) T {
	once := sync.OnceValues(func() (T, error) {
		value, err := start(context.Background())
		if err == nil {
			started <- value
		}
		return value, err
	})
	return func(t *testing.T) T {
		t.Helper()
		value, err := once()
		check(t, err)
		return value
	}
}

// own starts a server for one test.
func own[O any, T io.Closer](t *testing.T, start func(context.Context, O) (T, error), options O) T {
	t.Helper()
	server, err := start(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return server
}

func TestMain(m *testing.M) {
	// The brokers would spend more time optimising their code than running it.
	if err := os.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1"); err != nil {
		panic(err)
	}
	// Whoever has followed the manual has exported one, which cdc would prefer to the tests' own.
	if err := os.Unsetenv("DB_PASSWORD"); err != nil {
		panic(err)
	}
	status := m.Run()
	for close(started); len(started) > 0; {
		if err := (<-started).Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}
