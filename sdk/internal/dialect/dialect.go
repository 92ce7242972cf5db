// Package dialect spells the little SQL that differs between PostgreSQL and MySQL.
package dialect

import (
	"strconv"
	"strings"
	"time"
)

// A Dialect is a kind of database.
type Dialect int

// The dialects.
const (
	Postgres Dialect = iota
	MySQL
)

// Pick returns the SQL that suits d.
func (d Dialect) Pick(postgres, mysql string) string {
	if d == Postgres {
		return postgres
	}
	return mysql
}

// Quote spells a name, which may be qualified, so that nothing in it is taken for SQL.
func (d Dialect) Quote(name string) string {
	mark := d.Pick(`"`, "`")
	return mark + strings.NewReplacer(mark, mark+mark, ".", mark+"."+mark).Replace(name) + mark
}

// Param returns the placeholder of a statement's nth argument, counted from 1.
func (d Dialect) Param(n int) string { return d.Pick("$"+strconv.Itoa(n), "?") }

// Values returns the placeholders of some rows, as in "(?, ?), (?, ?)".
func (d Dialect) Values(rows, columns int) string {
	var sql strings.Builder
	for i := range rows * columns {
		switch {
		case i == 0:
			sql.WriteString("(")
		case i%columns == 0:
			sql.WriteString("), (")
		default:
			sql.WriteString(", ")
		}
		sql.WriteString(d.Param(i + 1))
	}
	return sql.String() + ")"
}

// InsertNew returns a statement that leaves out the rows whose key is taken, and counts only the others as
// affected. MySQL's also cuts what is too long; its ON DUPLICATE KEY would count either, depending on the client.
func (d Dialect) InsertNew(table string, columns []string, rows int) string {
	into := " INTO " + d.Quote(table) + " (" + strings.Join(columns, ", ") + ") VALUES " + d.Values(rows, len(columns))
	return d.Pick("INSERT"+into+" ON CONFLICT DO NOTHING", "INSERT IGNORE"+into)
}

// Name is the type of a column whose values are compared byte for byte.
func (d Dialect) Name() string {
	return d.Pick(`TEXT COLLATE "C"`, "VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin")
}

// Time returns the argument for an instant. MySQL would read one without an offset in the session's zone.
func (d Dialect) Time(t time.Time) any {
	if d == Postgres {
		return t.UTC()
	}
	return t.UTC().Format("2006-01-02 15:04:05.000000-07:00")
}
