package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cdc/cdc/internal/testenv"
)

// password is that of every scenario's account. No output may ever hold it.
const password = "hunter2-s3cret"

// A databaseServer is a testenv.Postgres or a testenv.MySQL.
type databaseServer interface {
	Addr() string
	Open(database string) (*sql.DB, error)
	Start(context.Context) error
	Stop(context.Context) error
	Kill()
}

// A scenario is one source: a database with the table domain_event, an account
// with the documented grants, and a cdc that has yet to be started. The source,
// the database and the account share a name.
type scenario struct {
	*testing.T
	name     string
	postgres bool
	server   databaseServer
	db       *sql.DB // the admin's
	kafka    *testenv.Kafka

	// These go into the configuration at each start and each command.
	address  string   // of the database
	query    string   // of its URL, from the ? on
	brokers  []string // kafka's by default
	sink     string   // more members of sink.kafka, each after a comma
	block    string   // if set, what stands in place of sink.kafka
	source   string   // more members of the source, each after a comma
	tables   string
	top      string      // more keys of the file
	verbatim string      // if set, the whole file in place of all those
	others   []*scenario // further sources in the same process

	cdc      *testenv.CDC
	logStart int // where the latest run's output starts
	barriers int
}

var scenarios atomic.Int32

// onBoth runs a test on the shared server of each database, and on MySQL with and without GTIDs.
func onBoth(t *testing.T, test func(*scenario)) {
	onEach(t, test)
	on(t, "mysql-gtid", func(t *testing.T) databaseServer { return sharedMySQLWithGTIDs(t) }, test)
}

// onEach is onBoth without GTIDs, for a test that has nothing to do with positions.
func onEach(t *testing.T, test func(*scenario)) {
	t.Parallel()
	on(t, "postgres", func(t *testing.T) databaseServer { return sharedPostgres(t) }, test)
	on(t, "mysql", func(t *testing.T) databaseServer { return sharedMySQL(t) }, test)
}

// onOwnServers runs a test on a new stock server of each database.
func onOwnServers(t *testing.T, test func(*scenario)) {
	t.Parallel()
	on(t, "postgres", func(t *testing.T) databaseServer { return own(t, testenv.StartPostgres, testenv.PostgresOptions{}) }, test)
	on(t, "mysql", func(t *testing.T) databaseServer { return own(t, testenv.StartMySQL, testenv.MySQLOptions{}) }, test)
}

func on(t *testing.T, name string, server func(*testing.T) databaseServer, test func(*scenario)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(newScenario(t, server(t)))
	})
}

func newScenario(t *testing.T, server databaseServer) *scenario {
	t.Helper()
	s := &scenario{
		T: t, name: fmt.Sprint("shop", scenarios.Add(1)), server: server, address: server.Addr(),
		kafka: sharedKafka(t), tables: "{name: domain_event}",
	}
	_, s.postgres = server.(*testenv.Postgres)

	s.db = s.open(server, "")
	s.exec("CREATE DATABASE " + s.name)
	check(t, s.db.Close())
	s.db = s.open(server, s.name)
	s.exec(fmt.Sprintf(s.pick(
		`CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'; GRANT CREATE ON DATABASE %[1]s TO %[1]s`,
		`CREATE USER %s IDENTIFIED BY '%s'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s;
		 GRANT SELECT, LOCK TABLES ON %[1]s.* TO %[1]s`), s.name, password))
	s.createOutbox("domain_event")

	s.cdc = s.newCDC()
	t.Cleanup(func() {
		if s.cdc.Kill(); s.postgres { // a slot left behind would keep the shared server's WAL
			_, _ = s.db.Exec(`SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots WHERE database = current_database();
				SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()`)
		}
	})
	return s
}

func (s *scenario) open(server databaseServer, database string) *sql.DB {
	s.Helper()
	db, err := server.Open(database)
	check(s.T, err)
	db.SetMaxIdleConns(1)
	s.Cleanup(func() { _ = db.Close() })
	return db
}

// pick returns what suits the scenario's database.
func (s *scenario) pick(postgres, mysql string) string {
	if s.postgres {
		return postgres
	}
	return mysql
}

func (s *scenario) exec(sql string, args ...any) {
	s.Helper()
	if _, err := s.db.ExecContext(s.Context(), sql, args...); err != nil {
		s.Fatalf("%.200s: %v", sql, err)
	}
}

// value returns the one value that a query gives, as text.
func (s *scenario) value(sql string) (value string) {
	s.Helper()
	if err := s.db.QueryRowContext(s.Context(), sql).Scan(&value); err != nil {
		s.Fatalf("%.200s: %v", sql, err)
	}
	return value
}

// session returns a connection of the admin's that keeps its state between statements.
func (s *scenario) session() (exec func(sql string)) {
	s.Helper()
	conn, err := s.open(s.server, s.name).Conn(s.Context())
	check(s.T, err)
	s.Cleanup(func() { _ = conn.Close() })
	return func(sql string) {
		s.Helper()
		if _, err := conn.ExecContext(s.Context(), sql); err != nil {
			s.Fatalf("%.200s: %v", sql, err)
		}
	}
}

// createTable makes a table that the account can publish.
func (s *scenario) createTable(name, definition string) {
	s.Helper()
	s.exec("CREATE TABLE " + name + " " + definition)
	if s.postgres {
		s.exec("ALTER TABLE " + name + " OWNER TO " + s.name)
	}
}

func (s *scenario) createOutbox(name string) {
	s.Helper()
	s.createTable(name, s.pick(
		`(id BIGSERIAL PRIMARY KEY, event_type TEXT, payload JSONB, created_at TIMESTAMPTZ DEFAULT now(), published_at TIMESTAMPTZ)`,
		`(id BIGINT AUTO_INCREMENT PRIMARY KEY, event_type VARCHAR(255), payload JSON,
		  created_at TIMESTAMP(6) NULL DEFAULT CURRENT_TIMESTAMP(6), published_at TIMESTAMP(6) NULL)`))
}

// insertSQL returns the statement that writes the events numbered from first to
// last. Each has the payload {"n": N, "key": "kM"}, where M is N modulo 50.
func (s *scenario) insertSQL(table string, first, last int) string {
	return fmt.Sprintf(s.pick(
		`INSERT INTO %s (event_type, payload) SELECT 'order.created', jsonb_build_object('n', n, 'key', 'k' || n %% 50)
		 FROM generate_series(%d, %d) n`,
		`INSERT /*+ SET_VAR(cte_max_recursion_depth = 100000000) */ INTO %s (event_type, payload)
		 WITH RECURSIVE s(n) AS (SELECT %d UNION ALL SELECT n + 1 FROM s WHERE n < %d)
		 SELECT 'order.created', JSON_OBJECT('n', n, 'key', CONCAT('k', n %% 50)) FROM s`), table, first, last)
}

// insert writes the events numbered from first to last into domain_event, in one transaction.
func (s *scenario) insert(first, last int) {
	s.Helper()
	s.exec(s.insertSQL("domain_event", first, last))
}

func (s *scenario) config() string {
	if s.verbatim != "" {
		return s.verbatim
	}
	brokers := s.brokers
	if brokers == nil {
		brokers = s.kafka.Brokers()
	}
	config := fmt.Appendf(nil, "sink:\n  %s\nsources:\n", cmp.Or(s.block, fmt.Sprintf("kafka: {brokers: %q%s}", strings.Join(brokers, ","), s.sink)))
	for _, src := range append([]*scenario{s}, s.others...) {
		config = fmt.Appendf(config, "  - {name: %s, url: %q, tables: [%s]%s}\n", src.name, src.url(), src.tables, src.source)
	}
	return string(config) + s.top
}

func (s *scenario) url() string {
	return fmt.Sprintf("%s://%s:%s@%s/%[2]s%[5]s", s.pick("postgres", "mysql"), s.name, password, s.address, s.query)
}
