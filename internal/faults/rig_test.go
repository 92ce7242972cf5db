package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/testenv"
)

// An engine is a kind of database server. All its sources share one.
type engine string

const (
	postgres  engine = "postgres"
	mysql     engine = "mysql"
	mysqlGTID engine = "mysql-gtid"
)

var engines = []engine{postgres, mysql, mysqlGTID}

const exactlyOnce, atLeastOnce = "exactly-once", "at-least-once"

// A layout is one cdc process, or a cluster of some, with a source on each of some engines.
type layout struct {
	instances int
	delivery  string
	engines   []engine
	// receivers is how many instances of a consumer handle each source's events.
	receivers int
	archived  bool
	// sink is one of testenv.BrokerKinds, or empty for Kafka. The layouts of a run are all for Kafka, or none is.
	sink string
}

// A database is a testenv.Postgres or a testenv.MySQL.
type database interface {
	Addr() string
	URL(database string) string
	Open(database string) (*sql.DB, error)
	restartable
}

// A rig is everything that a run can break.
type rig struct {
	binary    *testenv.Binary
	databases map[engine]database
	taps      []*tap // by broker
	traps     sync.Map
	processes []*process
	sources   []*source
	consumers []*consumer
	groups    []*group
	store     *store // started for the first layout that is archived
}

// A source has a database of its own, which cdc alone reaches through the proxy.
type source struct {
	name, delivery string
	engine         engine
	db             *sql.DB
	proxy          *testenv.Proxy
	url            string // through the proxy

	ledger                 ledger
	group                  *group // may be nil
	rollbacks, doubts      atomic.Int64
	committed, uncommitted *audit
}

// A process is a running cdc, and a spare with the same configuration. If it has peers, they
// are all one cluster. Otherwise the two are strangers, which only the sink's fence keeps apart.
type process struct {
	name          string
	sources       []*source
	active, spare *testenv.CDC
	peers         []*testenv.CDC
	archived      bool
	broker        *testenv.Broker // nil for Kafka
}

func (p *process) running() []*testenv.CDC { return append(slices.Clone(p.peers), p.active) }

// newRig returns once every source is ready.
func newRig(t *testing.T, layouts []layout) *rig {
	r := &rig{}
	onKafka := layouts[0].sink == ""
	r.startServers(t, onKafka)
	for i := 0; onKafka && i < len(cluster.Brokers()); i++ {
		r.taps = append(r.taps, startTap(t, cluster.Node(i), &r.traps))
	}
	var starting errgroup.Group
	for _, l := range layouts {
		for _, instance := range r.addProcess(t, l).running() {
			starting.Go(func() error { return instance.Start(t.Context()) })
		}
	}
	if check(t, starting.Wait()); !onKafka {
		return r
	}

	var committed, uncommitted []*audit
	for _, s := range r.sources {
		committed, uncommitted = append(committed, s.committed), append(uncommitted, s.uncommitted)
	}
	r.consumers = []*consumer{
		startConsumer(t, kgo.ReadCommitted(), committed...),
		startConsumer(t, kgo.ReadUncommitted(), uncommitted...),
	}
	return r
}

func (r *rig) startServers(t *testing.T, withKafka bool) {
	if withKafka {
		kafka := make(chan error, 1)
		go func() { kafka <- startCluster() }()
		defer func() { check(t, <-kafka) }()
	}

	var err error
	r.binary, err = testenv.BuildCDC(t.Context())
	check(t, err)
	closeAtEnd(t, r.binary)

	pg, err := testenv.StartPostgres(t.Context(), testenv.PostgresOptions{})
	check(t, err)
	closeAtEnd(t, pg)
	r.databases = map[engine]database{postgres: pg}
	for _, e := range []engine{mysql, mysqlGTID} {
		my, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{GTID: e == mysqlGTID})
		check(t, err)
		closeAtEnd(t, my)
		r.databases[e] = my
	}
}

func (r *rig) addProcess(t *testing.T, l layout) *process {
	p := &process{name: fmt.Sprint("cdc ", len(r.processes))}
	config := fmt.Appendf(nil, "sink:\n  %s\nsources:\n", p.startSink(t, l))
	for _, e := range l.engines {
		s := r.addSource(t, e, l.delivery)
		config = fmt.Appendf(config, "  - {name: %s, url: %q, tables: [{name: outbox}]}\n", s.name, s.url)
		if p.sources = append(p.sources, s); l.receivers > 0 {
			r.addGroup(t, s, l.receivers)
		} else if p.broker != nil {
			p.subscribe(t, s)
		}
	}
	if p.archived = l.archived; l.archived {
		config = append(config, r.archiveBlock(t, p)...)
	}
	if l.instances > 1 {
		config = fmt.Appendf(config, "cluster: cdc-%s\n", p.sources[0].name)
	}
	all := make([]*testenv.CDC, l.instances+1)
	for i := range all {
		var err error
		all[i], err = r.binary.New(string(config))
		check(t, err)
		closeAtEnd(t, all[i])
		all[i].Env = testenv.S3Login
	}
	p.active, p.spare, p.peers = all[0], all[1], all[2:]
	r.processes = append(r.processes, p)
	return p
}

var sourceCount atomic.Int32

// newName returns a source's name that the cluster has not seen.
func newName() string { return fmt.Sprint("shop", sourceCount.Add(1)) }

func (r *rig) addSource(t *testing.T, e engine, delivery string) *source {
	s := &source{name: newName(), delivery: delivery, engine: e}
	s.committed = newAudit(s.name, &s.ledger, delivery == atLeastOnce)
	s.uncommitted = newAudit(s.name, &s.ledger, true)

	open := func(name, setUp string) *sql.DB {
		db, err := r.databases[e].Open(name)
		check(t, err)
		closeAtEnd(t, db)
		_, err = db.ExecContext(t.Context(), setUp)
		check(t, err)
		return db
	}
	text, instant := "MEDIUMTEXT", "TIMESTAMP"
	if e == postgres {
		text, instant = "TEXT", "TIMESTAMPTZ"
	}
	open("", "CREATE DATABASE "+s.name)
	s.db = open(s.name, `CREATE TABLE writer (id INT PRIMARY KEY, commits BIGINT);
		CREATE TABLE outbox (id SERIAL PRIMARY KEY, event_id VARCHAR(32), event_type VARCHAR(32), aggregate_id VARCHAR(8),
			payload `+text+`, created_at `+instant+` DEFAULT '2024-03-15 10:30:00')`)
	for id := range writersPerSource {
		_, err := s.db.ExecContext(t.Context(), fmt.Sprintf("INSERT INTO writer VALUES (%d, 0)", id))
		check(t, err)
	}

	var err error
	s.proxy, err = testenv.StartProxy(r.databases[e].Addr())
	check(t, err)
	closeAtEnd(t, s.proxy)
	s.url = strings.Replace(r.databases[e].URL(s.name), r.databases[e].Addr(), s.proxy.Addr(), 1)
	r.sources = append(r.sources, s)
	return s
}

// sentSince reports whether the consumer has a new event that cdc sent after a time.
func (s *source) sentSince(when time.Time) bool {
	_, lastSent, _ := s.committed.progress()
	return lastSent.After(when)
}

// maxBacklog is where writers wait, so that a slow machine does not pile up
// events that then pass untroubled once the faults are over.
const maxBacklog = 50_000

func (s *source) backlog() int64 {
	arrived, _, _ := s.committed.progress()
	if s.group != nil {
		arrived = min(arrived, s.group.handled.Load())
	}
	return s.ledger.total() - arrived
}

// health fails if the process has exited by itself, or one of its sources has ever stopped.
func (p *process) health() error {
	for _, instance := range append(p.running(), p.spare) {
		if instance != p.spare && !instance.Running() {
			return errors.New("cdc exited by itself")
		}
		for line := range strings.Lines(instance.Log()) {
			if strings.Contains(line, "source stopped") {
				return errors.New(line)
			}
		}
	}
	return nil
}

// launch returns once the instance handles signals, which is before its sources are ready.
func launch(ctx context.Context, instance *testenv.CDC) error {
	if err := instance.Launch(); err != nil {
		return err
	}
	return await(ctx, "cdc to start", func() bool {
		status, _, _ := instance.Get(ctx, "/healthz")
		return status == http.StatusOK || !instance.Running()
	})
}

// terminate fails unless SIGTERM makes the instance exit with 0.
func terminate(ctx context.Context, instance *testenv.Server) error {
	ctx, cancel := context.WithTimeout(ctx, stall)
	defer cancel()
	if err := instance.Stop(ctx); err != nil {
		return err
	}
	if status, _ := instance.Wait(ctx); status != 0 {
		return fmt.Errorf("it exited with %d", status)
	}
	return nil
}
