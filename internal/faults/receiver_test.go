package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/testenv"
	sdk "github.com/cdc/cdc/sdk/consumer"
	sdkevent "github.com/cdc/cdc/sdk/event"
)

// receiverVariable makes the test's binary an instance of a consumer.
const receiverVariable = "CDC_FAULT_RECEIVER"

// receive runs a consumer whose handler counts each key's events, and those that come out of turn.
func receive(settings string) (status int) {
	var name, kind, url, address, brokers string
	_, _ = fmt.Sscan(settings, &name, &kind, &url, &address, &brokers)
	db, _ := sql.Open("pgx", url)
	database := sdk.Postgres(db)
	if engine(kind) != postgres {
		db, _ = testenv.OpenMySQL(address, name)
		database = sdk.MySQL(db)
	}
	const workers = 4
	db.SetMaxIdleConns(workers)
	c := sdk.New(database, sdk.Options{Group: name, Workers: workers, Backoff: 10 * time.Millisecond, Timeout: 20 * time.Second, Attempts: 20})
	sdk.Handle(c, sdk.Type(kept), func(ctx context.Context, tx *sql.Tx, delivered sdkevent.Event, _ struct{}) error {
		e, _ := parseEvent(delivered.ID)
		_, err := tx.ExecContext(ctx, fmt.Sprintf(
			"UPDATE effect SET wrong = wrong + CASE WHEN handled = %d THEN 0 ELSE 1 END, handled = handled + 1 WHERE id = %d", e.seq, e.key))
		switch rand.IntN(20_000) { // after the write, which must then be undone
		case 0:
			panic("a planted panic")
		case 1, 2:
			return errors.New("a planted failure")
		}
		return err
	})
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println("receiving")
	err := c.Run(ctx, sdk.Kafka{Brokers: strings.Split(brokers, ","), Topics: []string{eventTopic(name)}, Configure: func(config *sarama.Config) {
		config.Consumer.Group.Session.Timeout, config.Net.ReadTimeout, config.Consumer.Group.Rebalance.Timeout = 6*time.Second, 15*time.Second, 12*time.Second
	}})
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// A group is the instances of a source's consumer. They reach their database through a proxy of their own.
type group struct {
	source    *source
	instances []*testenv.Server
	spare     *testenv.Server
	proxy     *testenv.Proxy
	handled   atomic.Int64
}

func (r *rig) addGroup(t *testing.T, s *source, instances int) {
	g := &group{source: s}
	setUp := []byte("CREATE TABLE effect (id INT PRIMARY KEY, handled BIGINT, wrong BIGINT);")
	for key := range keysPerSource {
		setUp = fmt.Appendf(setUp, "INSERT INTO effect VALUES (%d, 0, 0);", key)
	}
	_, err := s.db.ExecContext(t.Context(), string(setUp))
	check(t, err)
	g.proxy, err = testenv.StartProxy(r.databases[s.engine].Addr())
	check(t, err)
	closeAtEnd(t, g.proxy)
	self, err := os.Executable()
	check(t, err)
	settings := fmt.Sprintln(s.name, s.engine, strings.Replace(s.url, s.proxy.Addr(), g.proxy.Addr(), 1), g.proxy.Addr(), strings.Join(cluster.Brokers(), ","))
	for i := range instances + 1 {
		instance, err := testenv.Program(self, receiverVariable+"="+settings)
		check(t, err)
		closeAtEnd(t, instance)
		t.Cleanup(func() {
			if log := instance.Log(); t.Failed() {
				t.Logf("the log of a receiver of %s ends:\n%s", s.name, log[max(0, len(log)-1500):])
			}
		})
		if g.spare = instance; i < instances {
			g.instances = append(g.instances, instance)
			check(t, startReceiver(t.Context(), instance))
		}
	}
	go func() {
		for ; t.Context().Err() == nil; sleep(t.Context(), 200*time.Millisecond) {
			if handled, _, err := g.effects(t.Context()); err == nil { // the database may be down
				g.handled.Store(handled)
			}
		}
	}()
	s.group, r.groups = g, append(r.groups, g)
}

// startReceiver returns once the instance handles signals.
func startReceiver(ctx context.Context, instance *testenv.Server) error {
	before := len(instance.Log())
	if err := instance.Launch(); err != nil {
		return err
	}
	return await(ctx, "a receiver to start", func() bool { return strings.Contains(instance.Log()[before:], "receiving") })
}

func (g *group) effects(ctx context.Context) (handled, wrong int64, err error) {
	err = g.source.db.QueryRowContext(ctx, "SELECT sum(handled), sum(wrong) FROM effect").Scan(&handled, &wrong)
	return handled, wrong, err
}

// faults each wait for the group to be at work again, or a run would do little but rebalance.
func (g *group) faults() []fault {
	on := func(harm func(context.Context, *rand.Rand, *testenv.Server) error) injector {
		return func(ctx context.Context, random *rand.Rand) error {
			victim := g.instances[random.IntN(len(g.instances))]
			if !victim.Running() {
				return errors.New("a receiver exited by itself")
			}
			err, before := harm(ctx, random, victim), g.handled.Load()
			return errors.Join(err, await(ctx, "the receivers to go on", func() bool { return g.handled.Load() >= min(before+3000, g.source.ledger.total()) }))
		}
	}
	freeze := func(least, most float64) injector {
		return on(func(ctx context.Context, random *rand.Rand, victim *testenv.Server) error {
			err := victim.Freeze()
			hold(ctx, random, least, most)
			return errors.Join(err, victim.Thaw())
		})
	}
	return []fault{
		{kind: "receiver: kill -9", weight: 3, inject: on(func(ctx context.Context, _ *rand.Rand, victim *testenv.Server) error {
			victim.Kill()
			return startReceiver(ctx, victim)
		})},
		{kind: "receiver: SIGTERM", weight: 4, inject: on(func(ctx context.Context, _ *rand.Rand, victim *testenv.Server) error {
			return errors.Join(terminate(ctx, victim), startReceiver(ctx, victim))
		})},
		{kind: "receiver: wakes after a rebalance", weight: 2, inject: freeze(7.5, 9)},
		{kind: "receiver: an instance joins and leaves", weight: 3, inject: on(func(ctx context.Context, random *rand.Rand, _ *testenv.Server) error {
			err := startReceiver(ctx, g.spare)
			hold(ctx, random, 1, 3)
			return errors.Join(err, terminate(ctx, g.spare))
		})},
		{kind: "receiver: the database's answers are lost", weight: 4, inject: on(func(ctx context.Context, random *rand.Rand, _ *testenv.Server) error {
			g.proxy.DropReplies()
			hold(ctx, random, 0.1, 1)
			return g.proxy.Heal()
		})},
	}
}

// conclude fails unless each event has had its effect exactly once, and in order.
func (g *group) conclude(ctx context.Context) error {
	committed := g.source.ledger.total()
	err := await(ctx, "the last events to be handled", func() bool { return g.handled.Load() >= committed })
	for _, instance := range g.instances {
		err = errors.Join(err, terminate(ctx, instance))
	}
	handled, wrong, queryErr := g.effects(ctx)
	if queryErr == nil && (handled != committed || wrong > 0) {
		queryErr = fmt.Errorf("%d events have had %d effects, of which %d came out of turn", committed, handled, wrong)
	}
	return errors.Join(err, queryErr)
}
