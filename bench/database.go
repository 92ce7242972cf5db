package main

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/cdc/cdc/internal/testenv"
)

// A database is a server of either kind. It is durable as a stock one is, except while a backlog is written.
type database struct {
	*testenv.Server
	postgres bool
	open     func(name string) (*sql.DB, error)
	url      func(name string) string
	admin    *sql.DB
}

func startDatabase(ctx context.Context, kind string) (db *database, err error) {
	switch kind {
	case "postgres":
		server, err := testenv.StartPostgres(ctx, testenv.PostgresOptions{Settings: map[string]string{
			"shared_buffers": "1GB", "max_wal_size": "16GB", "checkpoint_timeout": "1h", "autovacuum": "off",
			"max_replication_slots": "250", "max_wal_senders": "450", "max_connections": "1000",
			"wal_sender_timeout":   "0",   // for frozen contenders
			"synchronize_seqscans": "off", // so that Debezium's first scan can be checked for order
		}})
		if err != nil {
			return nil, err
		}
		db = &database{Server: server.Server, postgres: true, open: server.Open, url: server.URL}
	case "mysql":
		server, err := testenv.StartMySQL(ctx, testenv.MySQLOptions{Settings: map[string]string{
			"innodb_buffer_pool_size": "2G", "innodb_redo_log_capacity": "4G", "cte_max_recursion_depth": "10000000", "max_connections": "1500",
			"net_write_timeout": "3600", // for frozen contenders
		}})
		if err != nil {
			return nil, err
		}
		db = &database{Server: server.Server, open: server.Open, url: server.URL}
	default:
		return nil, fmt.Errorf("there is no database %q; choose mysql or postgres", kind)
	}
	db.admin, err = db.open("")
	return db, err
}

func (db *database) pick(postgres, mysql string) string {
	if db.postgres {
		return postgres
	}
	return mysql
}

func (db *database) String() string { return db.pick("PostgreSQL", "MySQL") }

func execAll(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.100s: %w", statement, err)
		}
	}
	return nil
}

// hurry runs load without waiting for the disk at each commit, and then has the
// server finish the writing, so that none is left to do during a measurement.
func (db *database) hurry(ctx context.Context, load func() error) error {
	const durability = "SET GLOBAL sync_binlog = %d, GLOBAL innodb_flush_log_at_trx_commit = %[1]d"
	if !db.postgres { // on PostgreSQL the loading procedure sees to it
		if err := execAll(ctx, db.admin, fmt.Sprintf(durability, 0)); err != nil {
			return err
		}
	}
	if err := load(); err != nil {
		return err
	}
	if db.postgres {
		return execAll(ctx, db.admin, "SELECT pg_logical_emit_message(true, 'flush', '')")
	}
	return execAll(ctx, db.admin, fmt.Sprintf(durability, 1), "FLUSH ENGINE LOGS")
}
