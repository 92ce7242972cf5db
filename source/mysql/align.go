package mysql

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
)

// Align implements source.Database.
func (db *Database) Align(ctx context.Context, from source.Position, scan []*source.Table) (source.Position, source.Snapshot, error) {
	p, err := db.decode(from)
	if err != nil {
		return nil, nil, err
	}
	if err := db.dropUnwatched(ctx, p); err != nil {
		return nil, nil, err
	}
	added := slices.DeleteFunc(slices.Clone(db.tables), func(t *table) bool {
		f := p.Tables[t.String()]
		return f.Name != "" && f.Gone == nil && !slices.Contains(scan, t.Table)
	})
	if len(added) == 0 {
		return p.Position(), nil, nil
	}
	if slices.ContainsFunc(added, func(t *table) bool { return p.Tables[t.String()].Name != "" }) {
		p.Rows, p.Within = 0, binlog.GTID{} // it is back, and its rows would be missing from the count
	}

	var view source.Snapshot
	var now *position
	if len(scan) > 0 {
		now, view, err = db.handOver(ctx, added, scan)
	} else {
		now, err = db.cut(ctx, added, nil)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("finding where to start: %w", err)
	}
	if !p.started() {
		return now.Position(), view, nil
	}
	p.follow(added, followed{Since: &now.point})
	return p.Position(), view, nil
}

// dropUnwatched takes the tables out of p that are no longer watched. One stays for as long as its rows
// are part of a stored count, and a shard that is no longer there until the log has been read up to its end.
func (db *Database) dropUnwatched(ctx context.Context, p *position) error {
	for name, f := range p.Tables {
		isShard := source.Covered(db.opts.names(), &source.Table{Schema: f.Schema, Name: f.Name})
		switch {
		case db.table(name) != nil:
		case isShard && f.Gone == nil:
			now, err := db.now(ctx, nil)
			if err != nil {
				return err
			}
			f.Gone = &now.point
			p.Tables[name] = f
		case isShard && !p.passed(f.Gone):
		case p.Rows == 0:
			delete(p.Tables, name)
		default:
			f.Gone = nil
			p.Tables[name] = f
		}
	}
	return nil
}

func (db *Database) table(name string) *table {
	if i := slices.IndexFunc(db.tables, func(t *table) bool { return t.String() == name }); i >= 0 {
		return db.tables[i]
	}
	return nil
}

// follow adds tables to a position that is not shared yet, each in the given state.
func (p *position) follow(tables []*table, state followed) {
	if p.Tables == nil {
		p.Tables = map[string]followed{}
	}
	for _, t := range tables {
		state.Schema, state.Name, state.Columns = t.Schema, t.Name, t.columns
		p.Tables[t.String()] = state
	}
}

// cut returns the end of the log, at which the tables have the columns that Inspect
// saw. It calls meanwhile, if there is one, before it lets go of its connection's locks.
func (db *Database) cut(ctx context.Context, tables []*table, meanwhile func(context.Context) error) (*position, error) {
	now, err := db.now(ctx, tables)
	if err == nil && meanwhile != nil {
		err = meanwhile(ctx)
	}
	if err := cmp.Or(err, db.conn.exec(ctx, "UNLOCK TABLES", "SET autocommit = 1")); err != nil {
		return nil, err
	}
	d, err := db.dump(ctx, now.Place)
	if err != nil {
		return nil, err
	}
	defer d.close()
	now.Created = d.Created()
	return now, nil
}

func (db *Database) now(ctx context.Context, tables []*table) (now *position, err error) {
	for _, t := range tables { // keeps its columns from changing
		if err := db.conn.exec(ctx, "SET autocommit = 0", touch(t.Table)); err != nil {
			return nil, err
		}
	}
	now = db.origin()
	now.follow(tables, followed{})
	if now.HasGTIDs = db.server.gtids(); now.HasGTIDs { // first, so that it has nothing from after the place
		if now.GTIDs, err = db.gtidSet(ctx, "gtid_executed"); err != nil {
			return nil, err
		}
	}
	status, err := db.logStatus(ctx)
	if err != nil {
		return nil, err
	}
	now.Place = status.end
	for _, t := range tables {
		columns, err := db.listColumns(ctx, t.Table)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(columns, t.columns) {
			return nil, fmt.Errorf("%s changed while it was being inspected", t)
		}
	}
	return now, nil
}

// touch returns a statement that takes the lock which any query of the table takes.
func touch(t *source.Table) string { return "SELECT 1 FROM " + quoted(t) + " LIMIT 0" }
