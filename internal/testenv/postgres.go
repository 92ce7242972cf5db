package testenv

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

var postgresReleases = map[string]string{"15": "15.18", "16": "16.14", "17": "17.10", "18": "18.6"}

// PostgresOptions says how a server differs from a stock one in UTC that has
// wal_level=logical and plenty of slots, senders and connections.
type PostgresOptions struct {
	// Version is 15, 16, 17 or 18. The default is $CDC_TEST_POSTGRES, or else 18.
	Version string
	// Settings go into postgresql.conf, so ALTER SYSTEM can change them.
	Settings map[string]string
	// TLS has it offer TLS, with that certificate.
	TLS *Certificate
}

// Postgres is a PostgreSQL server. Stop is its fast shutdown. Kill is its
// immediate one, which ends every backend without a checkpoint, so that the
// next start recovers from a crash.
type Postgres struct {
	*Server
	version string
	bin     string
	user    *syscall.Credential
	slot    string
}

// StartPostgres starts a new server, which asks every client for a password.
func StartPostgres(ctx context.Context, options PostgresOptions) (*Postgres, error) {
	p, err := newPostgres(ctx, cmp.Or(options.Version, os.Getenv("CDC_TEST_POSTGRES"), "18"))
	if err != nil {
		return nil, err
	}
	if err := p.setUp(ctx, func() error { return p.initialize(ctx, options) }); err != nil {
		return nil, err
	}
	return p, nil
}

// URL returns postgres://user:password@host:port/database for the admin. A
// new server has the database "postgres", for which an empty name stands.
func (p *Postgres) URL(database string) string {
	return p.adminURL("postgres", cmp.Or(database, "postgres"))
}

// Open returns a pool of the admin's connections.
func (p *Postgres) Open(database string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(p.URL(database))
	if err != nil {
		return nil, err
	}
	return stdlib.OpenDB(*config), nil
}

// StartStandby starts a copy of p that streams from it through a physical
// slot. From version 17 on it also syncs p's failover slots.
func (p *Postgres) StartStandby(ctx context.Context) (*Postgres, error) {
	standby, err := newPostgres(ctx, p.version)
	if err != nil {
		return nil, err
	}
	standby.slot = "standby_" + standby.port.number
	if err := standby.setUp(ctx, func() error { return standby.copyFrom(ctx, p) }); err != nil {
		return nil, err
	}
	return standby, nil
}

// PhysicalSlot returns the name of a standby's slot on its primary, for
// synchronized_standby_slots. It is also the standby's application_name, for
// synchronous_standby_names.
func (p *Postgres) PhysicalSlot() string { return p.slot }

// Promote makes a standby a primary, and waits until it accepts writes.
func (p *Postgres) Promote(ctx context.Context) error {
	return p.tool("pg_ctl", "promote", "--wait").run(ctx)
}

func newPostgres(ctx context.Context, version string) (*Postgres, error) {
	release, err := pinned("PostgreSQL", version, postgresReleases)
	if err != nil {
		return nil, err
	}
	p := &Postgres{version: version}
	if p.bin, err = conda(ctx, "postgresql", release); err != nil {
		return nil, err
	}
	if p.Server, err = newServer("postgres"); err != nil {
		return nil, err
	}
	p.command = func() command {
		c := p.tool("postgres", "-p", p.port.number)
		// Each backend is a session of its own, out of reach of a signal to
		// the group. On SIGQUIT the postmaster ends them all before it exits.
		c.stopSignal, c.killSignal = syscall.SIGINT, syscall.SIGQUIT
		return c
	}
	p.ready = p.ping
	if os.Geteuid() == 0 {
		if err := p.handToNobody(); err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// handToNobody is needed because PostgreSQL refuses to run as root.
func (p *Postgres) handToNobody() error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	p.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(p.scratch.dir, uid, gid)
}

func (p *Postgres) initialize(ctx context.Context, options PostgresOptions) error {
	passwordFile := p.path("password")
	if err := os.WriteFile(passwordFile, []byte(adminPassword), 0o644); err != nil {
		return err
	}
	initdb := p.tool("initdb", "--username", adminUser, "--pwfile", passwordFile,
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err := initdb.run(ctx); err != nil {
		return err
	}
	settings := map[string]string{
		"listen_addresses":        loopback,
		"unix_socket_directories": "",
		"timezone":                "UTC",
		"log_timezone":            "UTC",
		"wal_level":               "logical",
		"max_replication_slots":   "100",
		"max_wal_senders":         "100",
		"max_connections":         "300",
	}
	if options.TLS != nil {
		// Only the server's own user may be able to read its key.
		keep := command{path: "sh", args: []string{"-c", `umask 077; echo "$PEM" >server.pem`}, env: []string{"PEM=" + options.TLS.PEM}, dir: p.path("data"), user: p.user}
		if err := keep.run(ctx); err != nil {
			return err
		}
		settings["ssl"], settings["ssl_cert_file"], settings["ssl_key_file"] = "on", "server.pem", "server.pem"
	}
	maps.Copy(settings, options.Settings)
	return p.configure("postgresql.conf", settings)
}

func (p *Postgres) copyFrom(ctx context.Context, primary *Postgres) error {
	// The URL becomes primary_conninfo, where syncing slots needs a database.
	backup := p.tool("pg_basebackup", "--pgdata", p.path("data"), "--dbname", primary.URL("postgres"),
		"--create-slot", "--slot", p.slot, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if err := backup.run(ctx); err != nil {
		return err
	}
	// Once promoted, the copy must not wait for the primary's standbys.
	settings := map[string]string{"cluster_name": p.slot, "hot_standby_feedback": "on", "synchronous_standby_names": ""}
	if p.version >= "17" {
		settings["sync_replication_slots"], settings["synchronized_standby_slots"] = "on", ""
	}
	return p.configure("postgresql.auto.conf", settings)
}

// configure adds settings to the end of a file, where they override the rest.
func (p *Postgres) configure(file string, settings map[string]string) error {
	escape := strings.NewReplacer(`'`, `''`, `\`, `\\`)
	var lines []byte
	for name, value := range settings {
		lines = fmt.Appendf(lines, "%s = '%s'\n", name, escape.Replace(value))
	}
	f, err := openToAppend(filepath.Join(p.path("data"), file))
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Close())
}

func (p *Postgres) ping(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, p.URL("postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// tool returns the command for one of PostgreSQL's programs, on p's data.
func (p *Postgres) tool(name string, args ...string) command {
	return command{
		path: filepath.Join(p.bin, name),
		args: args,
		env:  []string{"PGDATA=" + p.path("data"), "LC_ALL=C"},
		dir:  p.scratch.dir,
		user: p.user,
	}
}

// WithDatabaseURL runs a package's examples with $DATABASE_URL leading to a new PostgreSQL, and exits.
func WithDatabaseURL(run func() int) {
	server, err := StartPostgres(context.Background(), PostgresOptions{})
	if err == nil {
		err = os.Setenv("DATABASE_URL", server.URL(""))
	}
	if err != nil {
		log.Fatal(err)
	}
	status := run()
	_ = server.Close() // the next run removes what is left
	os.Exit(status)
}
