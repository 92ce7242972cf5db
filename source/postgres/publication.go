package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A publication is what the catalog says of the source's publication.
type publication struct {
	exists           bool
	version          string
	inserts, viaRoot bool
	others           []string          // what it publishes besides inserts
	editable         bool              // whether it is the source's to change
	surplus          string            // the tables in its list that are not watched, quoted
	members          map[uint32]member // the watched tables that it has
}

// A member is a published table.
type member struct {
	membership  uint32
	partitioned bool
	filtered    bool // by a row filter or a column list
	underRoot   bool // its rows arrive as those of a table that it is a partition of
}

const publicationQuery = `
SELECT xmin::text, pubinsert, pubviaroot,
       array_remove(ARRAY[CASE WHEN pubupdate THEN 'update' END, CASE WHEN pubdelete THEN 'delete' END,
                          CASE WHEN pubtruncate THEN 'truncate' END], NULL),
       pg_has_role(pubowner, 'USAGE') AND NOT puballtables,
       (SELECT coalesce(string_agg('ONLY ' || prrelid::regclass, ', '), '') FROM pg_publication_rel
        WHERE prpubid = p.oid AND prrelid <> ALL ($2::oid[]))
FROM pg_publication p WHERE pubname = $1`

// memberQuery does without pg_publication_tables, which waits for a lock on each
// published table: any migration would stop the source.
const memberQuery = `
WITH member AS NOT MATERIALIZED (
    SELECT c.oid, coalesce(r.oid, s.oid, 0) AS membership, c.relkind = 'p' AS partitioned,
           r.prqual IS NOT NULL OR r.prattrs IS NOT NULL AS filtered, p.pubviaroot
    FROM pg_publication p CROSS JOIN pg_class c
    LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid
    LEFT JOIN pg_publication_namespace s ON s.pnpubid = p.oid AND s.pnnspid = c.relnamespace
    WHERE p.pubname = $1 AND (p.puballtables OR r.oid IS NOT NULL OR s.oid IS NOT NULL))
SELECT oid, membership, partitioned, filtered,
       pubviaroot AND EXISTS (SELECT FROM pg_partition_ancestors(m.oid) a JOIN member ON member.oid = a.relid WHERE a.relid <> m.oid)
FROM member m WHERE oid = ANY ($2::oid[])`

func (db *Database) readPublication(ctx context.Context) (p publication, err error) {
	args := []any{db.publication, oids(db.tables)}
	p.exists, err = db.queryRow(ctx, publicationQuery, args, &p.version, &p.inserts, &p.viaRoot, &p.others, &p.editable, &p.surplus)
	if err != nil || !p.exists {
		return p, err
	}
	p.editable = p.editable && db.opts.Publication == ""
	p.members = map[uint32]member{}
	var oid uint32
	var m member
	dest := []any{&oid, &m.membership, &m.partitioned, &m.filtered, &m.underRoot}
	err = db.query(ctx, memberQuery, args, dest, func() { p.members[oid] = m })
	return p, err
}

func oids(tables []*table) []uint32 {
	all := make([]uint32, len(tables))
	for i, t := range tables {
		all[i] = t.oid
	}
	return all
}

// checkUnchanged fails if the publication may have withheld rows of the tables since the position was taken.
func (db *Database) checkUnchanged(p publication, at position, tables []*table) error {
	switch {
	case !p.exists:
		return source.Gap(db.opts.Name, "the publication %s was dropped", db.publication)
	case p.version != at.Publication:
		return source.Gap(db.opts.Name, "the publication %s was altered or recreated", db.publication)
	}
	for _, t := range tables {
		was, known := at.Tables[t.String()]
		is, published := p.members[t.oid]
		switch {
		case !known:
			if err := db.checkNotRenamed(t, at); err != nil {
				return err
			}
		case was.Gone != 0 && at.LSN >= was.Gone: // a new shard under an old one's name, which has its first start ahead
		case was.OID != t.oid:
			return source.Gap(db.opts.Name, "the table %s was recreated or replaced by another", t)
		case !published || was.Membership != is.membership:
			return source.Gap(db.opts.Name, "the table %s was taken out of the publication %s, or put back in", t, db.publication)
		case is.underRoot:
			return source.Gap(db.opts.Name, "the table %s became a partition of another published table", t)
		}
	}
	return nil
}

// checkNotRenamed keeps a renamed table from getting a first start, which would publish its rows again under other ids.
func (db *Database) checkNotRenamed(t *table, at position) error {
	for name, was := range at.Tables {
		if was.OID == t.oid {
			return problem.New("the table %s was %s at the checkpoint", t, name).
				WithFix("to go on under the new name, which is part of derived ids, run `cdc checkpoint reset %s --from %s`",
					db.opts.Name, Place(at.encode()))
		}
	}
	return nil
}

// checkPublication fails unless the publication gives every insert into the
// tables whole, or the source may make it do so.
func (db *Database) checkPublication(ctx context.Context, p publication) error {
	name := quote(db.publication)
	var errs []error
	if p.exists && !p.inserts {
		errs = append(errs, problem.New("the publication %s leaves out inserts", db.publication).
			WithFix("ALTER PUBLICATION %s SET (publish = '%s');", name, strings.Join(append([]string{"insert"}, p.others...), ", ")))
	}
	for _, t := range db.tables {
		switch m, published := p.members[t.oid]; {
		case !published && len(t.PrimaryKey) == 0 && (slices.Contains(p.others, "update") || slices.Contains(p.others, "delete")):
			return problem.New("the publication %s lacks %s, which has no primary key: adding it would make its updates and deletes fail", db.publication, t).
				WithFix("use a publication WITH (publish = 'insert'), or give the table a primary key")
		case m.underRoot && (!p.editable || p.surplus == ""):
			errs = append(errs, problem.New("%s is a partition of another table in the publication %s, under whose name its rows arrive", t, db.publication).
				WithFix("list the partitioned table in its place"))
		case m.filtered:
			errs = append(errs, problem.New("the publication %s leaves out rows or columns of %s", db.publication, t).
				WithFix("ALTER PUBLICATION %s DROP TABLE %s; ALTER PUBLICATION %[1]s ADD TABLE %[2]s;", name, t.quoted()))
		case m.partitioned && !p.viaRoot:
			errs = append(errs, problem.New("the publication %s sends the rows of %s under its partitions' names", db.publication, t).
				WithFix("ALTER PUBLICATION %s SET (publish_via_partition_root = true);", name))
		}
	}
	return errors.Join(append(errs, db.checkCanPublish(ctx, p))...)
}

func (db *Database) checkCanPublish(ctx context.Context, p publication) error {
	missing := db.unpublished(p)
	if len(missing) == 0 && p.exists {
		return nil
	}
	var mayCreate, ownsTables bool
	_, err := db.queryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE'),
		bool_and(pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE')) IS NOT FALSE
		FROM pg_class WHERE oid = ANY ($1::oid[])`, []any{oids(missing)}, &mayCreate, &ownsTables)
	if err != nil || ownsTables && (p.editable || !p.exists && mayCreate && db.opts.Publication == "") {
		return err
	}
	return db.askForPublication(p, missing)
}

func (db *Database) unpublished(p publication) []*table {
	return slices.DeleteFunc(slices.Clone(db.tables), func(t *table) bool {
		_, published := p.members[t.oid]
		return published
	})
}

func (db *Database) askForPublication(p publication, missing []*table) error {
	cause := fmt.Sprintf("the publication %s does not exist", db.publication)
	if p.exists {
		cause = fmt.Sprintf("the publication %s lacks %s", db.publication, missing[0])
	}
	if db.opts.Publication == "" {
		cause += fmt.Sprintf(", and the role %s may not change that", db.config.User)
	}
	return problem.New("%s", cause).WithFix("as the table's owner, run %s;", db.publishSQL(p, missing))
}

// publishSQL publishes inserts alone: with updates and deletes, the
// application's own would fail on a table that has no replica identity.
func (db *Database) publishSQL(p publication, tables []*table) string {
	if p.exists {
		return fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s", quote(db.publication), list(tables))
	}
	sql := "CREATE PUBLICATION " + quote(db.publication)
	if len(tables) > 0 { // messages need none
		sql += " FOR TABLE " + list(tables)
	}
	return sql + " WITH (publish = 'insert', publish_via_partition_root = true)"
}

func list(tables []*table) string {
	var names []string
	for _, t := range tables {
		names = append(names, t.quoted())
	}
	return strings.Join(names, ", ")
}

// publish makes the publication cover the tables, and if it is the source's own, no others.
func (db *Database) publish(ctx context.Context) (publication, error) {
	p, err := db.readPublication(ctx)
	if err != nil {
		return p, err
	}
	if err := db.checkPublication(ctx, p); err != nil {
		return p, err
	}
	var statements []string
	if p.editable && p.surplus != "" {
		statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE %s", quote(db.publication), p.surplus))
	}
	if missing := db.unpublished(p); len(missing) > 0 || !p.exists {
		statements = append(statements, db.publishSQL(p, missing))
	}
	for _, sql := range statements {
		if err := db.exec(ctx, sql); err != nil {
			return p, fmt.Errorf("setting up the publication %s: %w", db.publication, err)
		}
	}
	if p, err = db.readPublication(ctx); err != nil {
		return p, err
	}
	return p, db.checkPublication(ctx, p)
}
