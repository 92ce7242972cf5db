package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// server is what Inspect learns of the server.
type server struct {
	version      int
	release      string
	system       string // the same on a standby, and on no other server
	host         source.Host
	zone         string // "" for UTC
	walLevel     string
	encoding     string
	synchronous  string
	slotWALLimit string
}

const serverQuery = `
SELECT current_setting('server_version_num')::int, split_part(current_setting('server_version'), ' ', 1),
       (SELECT system_identifier::text FROM pg_control_system()),
       EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_superuser'),
       EXISTS (SELECT FROM pg_roles WHERE rolname = 'cloudsqlsuperuser'),
       CASE WHEN extract(timezone FROM now()) = 0 AND extract(timezone FROM now() + interval '6 months') = 0
            THEN '' ELSE current_setting('TimeZone') END,
       current_setting('wal_level'), current_setting('server_encoding'),
       current_setting('synchronous_standby_names'), current_setting('max_slot_wal_keep_size')`

// Inspect implements source.Database.
func (db *Database) Inspect(ctx context.Context) (*source.Catalog, error) {
	s := &db.server
	var rds, cloudSQL bool
	_, err := db.queryRow(ctx, serverQuery, nil, &s.version, &s.release, &s.system, &rds, &cloudSQL,
		&s.zone, &s.walLevel, &s.encoding, &s.synchronous, &s.slotWALLimit)
	switch {
	case err != nil:
		return nil, err
	case s.version < 15_00_00:
		return nil, problem.New("this is PostgreSQL %s, and cdc needs 15 or later", s.release).WithFix("upgrade the server")
	case rds:
		s.host = source.RDS
	case cloudSQL:
		s.host = source.CloudSQL
	}

	catalog := &source.Catalog{Server: "PostgreSQL " + s.release, Zone: s.zone, Origin: db.origin().encode()}
	var errs []error
	if s.encoding == "SQL_ASCII" {
		errs = append(errs, problem.New("the database's encoding is SQL_ASCII, so its text may be in any encoding").
			WithFix("dump it, and restore it into a database created with ENCODING 'UTF8'"))
	}
	if !db.opts.WithoutLog {
		errs = append(errs, db.checkLog(ctx, catalog))
	}
	db.tables, db.messages = nil, map[string]*source.Table{}
	errs = append(errs, catalog.Resolve(ctx, db.opts.names(), db, func(entry int, name string) (*source.Table, error) {
		if db.opts.Tables[entry].Messages {
			db.messages[name] = messageTable(name)
			return db.messages[name], nil
		}
		t, err := db.findTable(ctx, name)
		if t == nil {
			return nil, err
		}
		db.tables = append(db.tables, t)
		return t.Table, err
	}))
	return catalog, errors.Join(errs...)
}

func (db *Database) checkLog(ctx context.Context, catalog *source.Catalog) error {
	catalog.Warnings = db.server.warnings()
	errs := append(db.server.problems(), db.warnOfStraySlots(ctx, catalog))
	conn, err := db.dial(ctx, db.replicationConfig())
	if err == nil {
		hangUp(conn)
	}
	return errors.Join(append(errs, err)...)
}

var anyStandby = regexp.MustCompile(`(^|[\s,("])\*($|[\s,)"])`)

func (s server) problems() (errs []error) {
	if s.walLevel != "logical" {
		errs = append(errs, problem.New("wal_level is %s, and logical replication needs logical", s.walLevel).
			WithFix("%s. If that cannot be done, set `mode: poll`", s.logicalLevelFix()))
	}
	if anyStandby.MatchString(s.synchronous) {
		errs = append(errs, problem.New("synchronous_standby_names is %q, so cdc would count as a standby and commits would wait for it", s.synchronous).
			WithFix("list the real standbys by name in place of the *"))
	}
	return errs
}

func (s server) warnings() []*problem.Problem {
	if s.slotWALLimit != "-1" {
		return nil
	}
	return []*problem.Problem{problem.New("max_slot_wal_keep_size is not set, so while cdc is down its slot can fill the server's disk").
		WithFix("set it to what the disk can spare; past that, the source needs `cdc checkpoint reset`")}
}

func (db *Database) warnOfStraySlots(ctx context.Context, catalog *source.Catalog) error {
	const sql = `SELECT slot_name, active FROM pg_replication_slots
		WHERE database = current_database() AND starts_with(slot_name, $1) AND NOT temporary AND slot_name <> $2 ORDER BY 1`
	var name string
	var active bool
	return db.query(ctx, sql, []any{ownPrefix, db.slot}, []any{&name, &active}, func() {
		if slices.Contains(db.opts.ClaimedSlots, name) {
			return
		}
		state, first := "nothing is reading it, so it holds back WAL", ""
		if active {
			state, first = "something else is reading it", "stop the cdc that still runs it, and "
		}
		catalog.Warnings = append(catalog.Warnings, problem.New("no configured source claims the slot %s; %s", name, state).
			WithFix("if its source was renamed or is gone, %srun SELECT pg_drop_replication_slot(%s);", first, literal(name)))
	})
}
