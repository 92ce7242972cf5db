package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
)

// server is what Inspect learns of the server.
type server struct {
	uuid      string
	account   string
	host      source.Host
	variables map[string]string
	foldsCase bool          // whether the case of a table's name does not matter
	zone      string        // "" for UTC
	clockLead time.Duration // how far its clock is ahead of this machine's
}

func (s server) gtids() bool { return s.variables["gtid_mode"] == "ON" }

// Inspect implements source.Database.
func (db *Database) Inspect(ctx context.Context) (*source.Catalog, error) {
	if err := db.readServer(ctx); err != nil {
		return nil, fmt.Errorf("reading MySQL's settings: %w", err)
	}
	version := db.server.variables["version"]
	if major, _, _ := strings.Cut(version, "."); len(major) == 1 && major < "8" {
		return nil, problem.New("this is MySQL %s, and cdc needs 8.0 or later", version).WithFix("upgrade the server")
	}
	catalog := &source.Catalog{Server: "MySQL " + version, Zone: db.server.zone, Origin: db.origin().Position()}
	tablesErr := db.findTables(ctx, catalog)
	if db.opts.WithoutLog {
		return catalog, errors.Join(tablesErr, db.identify(ctx, catalog))
	}
	catalog.Warnings = db.server.warnings()
	errs := append(db.server.problems(), tablesErr)
	if db.server.variables["log_bin"] == "ON" {
		errs = append(errs, db.checkLog(ctx, catalog))
	}
	return catalog, errors.Join(errs...)
}

// identify gives the origin what Recognize needs after a failover, as without the log no later position will.
func (db *Database) identify(ctx context.Context, catalog *source.Catalog) (err error) {
	origin := db.origin()
	if origin.HasGTIDs = db.server.gtids(); origin.HasGTIDs {
		origin.GTIDs, err = db.gtidSet(ctx, "gtid_executed")
	}
	catalog.Origin = origin.Position()
	return err
}

func (db *Database) readServer(ctx context.Context) error {
	s := server{variables: map[string]string{}}
	result, err := db.conn.query(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'basedir', 'aurora_version', 'server_uuid',
		'log_bin', 'binlog_format', 'binlog_row_image', 'sync_binlog', 'gtid_mode', 'log_slave_updates', 'log_replica_updates',
		'lower_case_table_names', 'time_zone', 'system_time_zone')`)
	if err != nil {
		return err
	}
	for row := range result.RowNumber() {
		s.variables[text(result, row, 0)] = text(result, row, 1)
	}
	s.uuid, s.host, s.foldsCase = s.variables["server_uuid"], hostOf(s.variables), s.variables["lower_case_table_names"] != "0"

	// Two moments half a year apart, for zones that are on UTC in winter only.
	result, err = db.conn.query(ctx, `SELECT CURRENT_USER(), CONCAT(ROUND(UNIX_TIMESTAMP(NOW(6)) * 1000000)),
		CONCAT(CONVERT_TZ(NOW(), '+00:00', @@global.time_zone) = NOW() AND
		       CONVERT_TZ(NOW() + INTERVAL 6 MONTH, '+00:00', @@global.time_zone) = NOW() + INTERVAL 6 MONTH)`)
	if err != nil {
		return err
	}
	micros, _ := strconv.ParseInt(text(result, 0, 1), 10, 64)
	s.account, s.clockLead = text(result, 0, 0), time.Until(time.UnixMicro(micros))
	if text(result, 0, 2) != "1" {
		if s.zone = s.variables["time_zone"]; s.zone == "SYSTEM" {
			s.zone = s.variables["system_time_zone"]
		}
	}
	db.server = s
	return nil
}

func hostOf(variables map[string]string) source.Host {
	switch {
	case strings.HasPrefix(variables["basedir"], "/rdsdbbin/") || variables["aurora_version"] != "":
		return source.RDS
	case strings.HasSuffix(variables["version"], "-google"):
		return source.CloudSQL
	}
	return source.SelfManaged
}

func (s server) problems() (errs []error) {
	if s.variables["log_bin"] != "ON" {
		errs = append(errs, problem.New("the binlog is off").WithFix("%s. If that cannot be done, set `mode: poll`", map[source.Host]string{
			source.SelfManaged: "remove skip-log-bin from MySQL's options, and restart it",
			source.RDS:         "turn on automated backups; on Aurora, set binlog_format to ROW in the cluster's parameter group and reboot",
			source.CloudSQL:    "turn on point-in-time recovery: gcloud sql instances patch INSTANCE --enable-bin-log",
		}[s.host]))
	}
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}} {
		if name, want := need[0], need[1]; s.variables[name] != want {
			errs = append(errs, problem.New("%s is %s, and only with %s does the binlog hold whole rows", name, s.variables[name], want).
				WithFix("%s; then have the application reconnect", s.setting(name, want)))
		}
	}
	return errs
}

// setting says how to change a variable.
func (s server) setting(name, value string) string {
	switch s.host {
	case source.RDS:
		return fmt.Sprintf("set %s to %s in the instance's parameter group (on Aurora, the cluster's)", name, value)
	case source.CloudSQL:
		return fmt.Sprintf("set the instance's database flag %s to %s", name, strings.ToLower(value))
	default:
		return fmt.Sprintf("run SET PERSIST %s = %s", name, value)
	}
}

func (s server) warnings() (warnings []*problem.Problem) {
	if s.variables["sync_binlog"] != "1" {
		warnings = append(warnings, problem.New("sync_binlog is %s, so a power cut can undo a commit that has been published", s.variables["sync_binlog"]).
			WithFix("%s", s.setting("sync_binlog", "1")))
	}
	if s.host == source.RDS {
		warnings = append(warnings, problem.New("RDS deletes binlogs within minutes unless it has been told to keep them").
			WithFix("if it has not, run CALL mysql.rds_set_configuration('binlog retention hours', 168);"))
	}
	return warnings
}

// A logStatus is where the binlog ends, and what it leaves out.
type logStatus struct {
	end          binlog.Place
	only, ignore string // lists of databases
}

func (db *Database) logStatus(ctx context.Context) (logStatus, error) {
	sql := "SHOW BINARY LOG STATUS"
	if newer, _ := mysql.CompareServerVersions(db.conn.GetServerVersion(), "8.2.0"); newer < 0 {
		sql = "SHOW MASTER STATUS"
	}
	result, err := db.conn.query(ctx, sql)
	if serverError(err).Code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR {
		return logStatus{}, db.missingGrant("REPLICATION CLIENT")
	} else if err != nil {
		return logStatus{}, fmt.Errorf("finding the end of the binlog: %w", err)
	}
	offset, err := result.GetUint(0, 1)
	return logStatus{binlog.Place{File: text(result, 0, 0), Offset: offset}, text(result, 0, 2), text(result, 0, 3)}, err
}

func (db *Database) missingGrant(privilege string) error {
	return problem.New("the account lacks %s, which reading the binlog needs", privilege).
		WithFix("GRANT %s ON *.* TO %s;", privilege, db.account())
}

// checkLog finds out by trying whether the account may read the binlog, and whether the tables' rows get there.
func (db *Database) checkLog(ctx context.Context, catalog *source.Catalog) error {
	status, statusErr := db.logStatus(ctx)
	dump, err := db.dump(ctx, cmp.Or(status.end, binlog.Place{Offset: binlog.FirstOffset}))
	if err == nil {
		dump.close()
	}
	errs := []error{statusErr, err}

	for _, t := range db.tables {
		listed := func(list string) bool { return strings.Contains(","+list+",", ","+t.Schema+",") }
		if status.only != "" && !listed(status.only) || status.only == "" && listed(status.ignore) {
			errs = append(errs, problem.New("binlog-do-db or binlog-ignore-db keeps the rows of %s out of the binlog", t).
				WithFix("remove that option, and restart MySQL"))
		}
	}
	if status.only != "" || status.ignore != "" {
		catalog.Warnings = append(catalog.Warnings, problem.New("binlog-do-db or binlog-ignore-db is set, so a schema change may be missing from the binlog").
			WithFix("remove that option, or %s", db.server.setting("binlog_row_metadata", "FULL")))
	}
	if v := db.server.variables; statusErr == nil && cmp.Or(v["log_replica_updates"], v["log_slave_updates"]) == "OFF" {
		if result, err := db.conn.query(ctx, "SHOW REPLICA STATUS"); err == nil && result.RowNumber() > 0 {
			errs = append(errs, problem.New("this server is a replica, and leaves the rows that it receives out of its binlog").
				WithFix("restart it with log_replica_updates=ON, or point the url at its source"))
		}
	}
	return errors.Join(errs...)
}
