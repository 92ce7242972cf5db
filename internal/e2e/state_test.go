package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cdc/cdc/internal/testenv"
)

// onEachState runs a test with the state in each database.
func onEachState(t *testing.T, test func(*sinkScenario)) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) { test(newSinkScenario(t, "redis", true)) })
	t.Run("mysql", func(t *testing.T) { test(newSinkScenario(t, "redis", false)) })
}

func TestStaleOwnerCannotMoveTheCheckpoint(t *testing.T) {
	onEachState(t, func(s *sinkScenario) {
		s.subscribe()
		s.start()
		s.insert(1, 10)
		s.firstSights(span(1, 10))
		s.awaitStatus("sources.0.state", "streaming")
		// As if another instance had found the lease run out.
		s.exec("UPDATE cdc_state SET term = term + 1, lease = 'another', owner = 'another', lease_until = lease_until + 600000000")
		before := s.value("SELECT checkpoint FROM cdc_state")
		s.insert(11, 20)
		s.awaitLog("handing the source over")
		equal(s.T, "the checkpoint", s.value("SELECT checkpoint FROM cdc_state"), before)

		s.exec("UPDATE cdc_state SET lease_until = 0")
		s.insert(21, 30)
		s.firstSights(span(1, 30))
	})
}

func TestIdleSourceWritesOnceInTenSeconds(t *testing.T) {
	onEachState(t, func(s *sinkScenario) {
		s.start()
		s.awaitStatus("sources.0.state", "streaming")
		var writes []time.Duration // by the database's clock
		s.eventually("two more writes", func() bool {
			var micros time.Duration
			_, err := fmt.Sscan(s.value("SELECT lease_until FROM cdc_state"), &micros)
			if check(s.T, err); len(writes) == 0 || writes[len(writes)-1] != micros*time.Microsecond {
				writes = append(writes, micros*time.Microsecond)
			}
			return len(writes) == 3
		})
		if apart := writes[2] - writes[1]; apart < 10*time.Second {
			s.Errorf("two writes were %v apart", apart)
		}
	})
}

func TestStateCanBeElsewhere(t *testing.T) {
	onEachState(t, func(s *sinkScenario) {
		s.exec(fmt.Sprintf(s.pick("REVOKE CREATE ON SCHEMA public FROM %s", "REVOKE CREATE ON %s.* FROM %[1]s"), s.name))
		contains(s.T, s.command(1, "check"), "cannot keep its state", "CREATE TABLE IF NOT EXISTS cdc_state", "state.url")

		other := newScenario(s.T, sharedPostgres(s.T))
		other.exec("GRANT CREATE ON SCHEMA public TO " + other.name)
		s.top += fmt.Sprintf("state: {url: %q}\n", other.url())
		s.subscribe()
		s.start()
		s.insert(1, 3)
		s.firstSights(span(1, 3))
		equal(s.T, "the source there", other.value("SELECT source FROM cdc_state"), s.name)

		other.exec("DELETE FROM cdc_state")
		s.insert(4, 4)
		s.awaitLog("its checkpoint was deleted")
	})
}

func TestStateIsNotLeftBehind(t *testing.T) {
	s := newSinkScenario(t, "redis", false)
	s.start()
	s.stop()
	s.top += fmt.Sprintf("state: {url: %q}\n", newScenario(t, sharedPostgres(t)).url())
	contains(t, s.command(1, "check"), "is in its own database, and not at state.url")
}

func TestOwnerThatCannotReachTheBrokerYields(t *testing.T) {
	s := newSinkScenario(t, "redis", true)
	proxy, err := testenv.StartProxy(s.broker.Addr())
	check(s.T, err)
	s.block = strings.Replace(s.broker.Sink, s.broker.Addr(), proxy.Addr(), 1)
	s.subscribe()
	s.start()
	s.block, s.cdc = s.broker.Sink, s.newCDC()
	s.start()
	check(s.T, proxy.Close())
	s.insert(1, 3)
	s.firstSights(span(1, 3))
}

func TestReconcileHoldsTheTableAgainstReceiversWithoutKafka(t *testing.T) {
	onEachState(t, func(s *sinkScenario) {
		s.createTable("inbox", "(event_id VARCHAR(64))")
		s.top += fmt.Sprintf("receivers: [{name: billing, url: %q, table: inbox}]\nreconcile: {every: 1d}\n", s.url())
		s.subscribe()
		s.start()
		s.insert(1, 3)
		s.firstSights(span(1, 3))
		s.stop()
		s.insert(4, 4) // in flight
		s.exec("INSERT INTO inbox VALUES ('e1'), ('e3')")
		differences, _ := s.reconcile(1)
		equal(s.T, "the differences", differences, "e2 unprocessed billing")
		contains(s.T, s.command(0, "trace", "e1"), "billing", "processed")
		s.command(0, "reconcile", "--resend")
		s.eventually("the event again", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return fmt.Sprint(numbers(s.received)) == "[1 2 3 2]"
		})
	})
}

func TestHeaderThatWouldRouteAMessageIsADeadLetter(t *testing.T) {
	s := newSinkScenario(t, "rabbitmq", true)
	s.tables = `{name: domain_event, columns: {headers: payload.headers}}`
	s.subscribe()
	s.start()
	s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('t', '{"n": 1, "headers": {"BCC": "elsewhere"}}')`)
	s.insert(2, 2)
	s.firstSights(span(2, 2))
	s.eventually("the dead letter", func() bool { return strings.Contains(s.command(0, "dlq", "list"), "BCC") })
}

func TestRabbitMQKeepsOrderWhenNoQueueTakesAMessage(t *testing.T) {
	s := newSinkScenario(t, "rabbitmq", true)
	s.start()
	s.insert(1, 500)
	s.awaitLog("no queue in RabbitMQ takes the topic " + s.events())

	// This queue rejects messages while it is full, and takes later ones once it has room.
	check(t, s.broker.OnChannel(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(s.events(), true, false, false, false, amqp.Table{amqp.QueueMaxLenArg: 450, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish})
		return errors.Join(err, channel.QueueBind(s.events(), s.events(), "cdc", false, nil))
	}))
	s.awaitLog("rejected a message")
	s.consume()
	s.firstSights(span(1, 500))
}

func TestRedisDropsRepeatsAndNamesItsRisks(t *testing.T) {
	s := newSinkScenario(t, "redis", true)
	var err error
	s.broker, err = testenv.StartBroker(t.Context(), "redis", false)
	check(t, err)
	defer s.broker.Close()
	s.block = s.broker.Sink
	redis := s.broker.Redis()
	equal(t, "whether a safe server gets a warning", strings.Contains(s.command(0, "check"), "Redis"), false)
	check(t, redis.Do(t.Context(), "CONFIG", "SET", "appendfsync", "everysec", "maxmemory-policy", "allkeys-lru").Err())
	contains(t, s.command(0, "check"), "appendfsync everysec", "may evict a whole stream")

	s.subscribe()
	s.insert(1, 500)
	s.start()
	s.firstSights(span(1, 500))
	s.stop()
	s.command(0, "checkpoint", "reset", s.name, "--from", "rows", "--yes")
	check(t, redis.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1").Err())
	s.launch()
	s.awaitLog("out of memory")
	check(t, redis.ConfigSet(t.Context(), "maxmemory", "0").Err())
	s.insert(501, 501)
	s.firstSights(span(1, 501))
	equal(t, "the stream's length", redis.XLen(t.Context(), s.events()).Val(), 501)
}
