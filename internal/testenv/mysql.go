package testenv

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
)

var mysqlReleases = map[string]string{"8.0": "8.0.33", "8.4": "8.4.2", "9": "9.6.0"}

// MySQLOptions says how a server differs from a stock one in UTC.
type MySQLOptions struct {
	// Version is 8.0, 8.4 or 9. The default is $CDC_TEST_MYSQL, or else 8.4.
	Version string
	// GTID turns on gtid_mode and enforce_gtid_consistency.
	GTID bool
	// Settings are mysqld's options, such as "binlog_row_image": "MINIMAL".
	// An empty value gives the bare option, as "skip_log_bin" needs.
	Settings map[string]string
}

// MySQL is a MySQL server.
type MySQL struct {
	*Server
	options MySQLOptions
	replica atomic.Bool
}

// StartMySQL starts a new server, with a server_id and a server_uuid of its
// own and an empty binlog.
func StartMySQL(ctx context.Context, options MySQLOptions) (*MySQL, error) {
	options.Version = cmp.Or(options.Version, os.Getenv("CDC_TEST_MYSQL"), "8.4")
	release, err := pinned("MySQL", options.Version, mysqlReleases)
	if err != nil {
		return nil, err
	}
	bin, err := conda(ctx, "mysql-server", release)
	if err != nil {
		return nil, err
	}
	template, err := mysqlTemplate(ctx, bin, release, cmp.Or(options.Settings["lower_case_table_names"], "stock"))
	if err != nil {
		return nil, err
	}
	server, err := newServer("mysql")
	if err != nil {
		return nil, err
	}
	m := &MySQL{Server: server, options: options}
	m.command = func() command { return mysqld(bin, m.scratch.dir, m.settings()) }
	m.ready = func(ctx context.Context) error { return m.exec(ctx, "DO 1") }
	if err := m.setUp(ctx, func() error { return os.CopyFS(m.path("data"), os.DirFS(template)) }); err != nil {
		return nil, err
	}
	return m, nil
}

// URL returns mysql://user:password@host:port/database for the admin.
func (m *MySQL) URL(database string) string { return m.adminURL("mysql", database) }

// Open returns a pool of the admin's connections, which take several
// statements in one call. The database may be empty.
func (m *MySQL) Open(database string) (*sql.DB, error) {
	return OpenMySQL(m.Addr(), database)
}

// OpenMySQL is MySQL.Open for a server at some address.
func OpenMySQL(address, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd = adminUser, adminPassword
	config.Net, config.Addr, config.DBName = "tcp", address, database
	config.MultiStatements = true
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// StartReplica starts a read-only server with m's options, and returns once
// it has caught up with m. It replays m's binlog, so none may have been purged.
func (m *MySQL) StartReplica(ctx context.Context) (*MySQL, error) {
	if !m.options.GTID {
		return nil, errors.New("a replica needs a source that was started with MySQLOptions.GTID")
	}
	replica, err := StartMySQL(ctx, m.options)
	if err != nil {
		return nil, err
	}
	if err := replica.follow(ctx, m); err != nil {
		replica.Close()
		return nil, fmt.Errorf("start a replica: %w", err)
	}
	return replica, nil
}

// Promote has a replica apply what it has received, forget its source and
// accept writes.
func (m *MySQL) Promote(ctx context.Context) error {
	if !m.replica.Load() {
		return errors.New("only a replica can be promoted")
	}
	if err := m.exec(ctx, "STOP REPLICA IO_THREAD; START REPLICA SQL_THREAD"); err != nil {
		return err
	}
	received, err := m.query(ctx, "SELECT received_transaction_set FROM performance_schema.replication_connection_status")
	if err != nil {
		return err
	}
	if err := m.awaitApplied(ctx, received); err != nil {
		return err
	}
	if err := m.exec(ctx, "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF"); err != nil {
		return err
	}
	m.replica.Store(false)
	return nil
}

func (m *MySQL) follow(ctx context.Context, source *MySQL) error {
	m.replica.Store(true)
	err := m.exec(ctx, fmt.Sprintf(`
		CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s',
			SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400, GET_SOURCE_PUBLIC_KEY = 1;
		SET GLOBAL super_read_only = ON;
		START REPLICA`, loopback, source.port.number, adminUser, adminPassword))
	if err != nil {
		return err
	}
	executed, err := source.query(ctx, "SELECT @@global.gtid_executed")
	if err != nil {
		return err
	}
	return m.awaitApplied(ctx, executed)
}

func (m *MySQL) awaitApplied(ctx context.Context, gtids string) error {
	return poll(ctx, func(ctx context.Context) error {
		missing, err := m.query(ctx, "SELECT GTID_SUBTRACT(?, @@global.gtid_executed)", gtids)
		if err == nil && missing != "" {
			return fmt.Errorf("the replica has yet to apply %s", missing)
		}
		return err
	})
}

func (m *MySQL) settings() map[string]string {
	settings := map[string]string{
		"bind_address":      loopback,
		"port":              m.port.number,
		"server_id":         m.port.number,
		"socket":            "mysql.sock",
		"mysqlx":            "OFF",
		"default_time_zone": "+00:00",
		// MySQL's own default, where conda-forge's build has utf8mb3.
		"character_set_server": "utf8mb4",
		// The default names come from the host's.
		"pid_file":  "mysql.pid",
		"relay_log": "relay",
	}
	settings["gtid_mode"], settings["enforce_gtid_consistency"] = "OFF", "OFF" // newer servers default to ON
	if m.options.GTID {
		settings["gtid_mode"], settings["enforce_gtid_consistency"] = "ON", "ON"
	}
	if m.replica.Load() {
		settings["super_read_only"] = "ON"
	}
	for name, value := range m.options.Settings {
		settings[strings.ReplaceAll(name, "-", "_")] = value
	}
	return settings
}

func (m *MySQL) exec(ctx context.Context, statements string) error {
	db, err := m.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statements)
	return err
}

func (m *MySQL) query(ctx context.Context, query string, args ...any) (value string, err error) {
	db, err := m.Open("")
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, query, args...).Scan(&value)
	return value, err
}

// mysqlTemplate returns a data folder to copy, since initialising one takes
// seconds. A folder is tied to its value of lower_case_table_names.
func mysqlTemplate(ctx context.Context, bin, release, lowerCase string) (string, error) {
	dir, err := cached(ctx, "mysql-data-"+release+"-"+lowerCase, func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		initFile := filepath.Join(dir, "init.sql")
		account := fmt.Appendf(nil, "CREATE USER %[1]s IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n",
			adminUser, adminPassword)
		if err := os.WriteFile(initFile, account, 0o644); err != nil {
			return err
		}
		settings := map[string]string{"initialize": "", "init_file": initFile}
		if lowerCase != "stock" {
			settings["lower_case_table_names"] = lowerCase
		}
		if err := mysqld(bin, dir, settings).run(ctx); err != nil {
			return err
		}
		// Without this file each copy makes up its own server_uuid.
		return os.Remove(filepath.Join(dir, "data", "auto.cnf"))
	})
	return filepath.Join(dir, "data"), err
}

// mysqld returns the command for a server whose files are all under dir.
func mysqld(bin, dir string, settings map[string]string) command {
	args := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		arg := "--" + name
		if value := settings[name]; value != "" {
			arg += "=" + value
		}
		args = append(args, arg)
	}
	return command{path: filepath.Join(bin, "mysqld"), args: args, dir: dir}
}
