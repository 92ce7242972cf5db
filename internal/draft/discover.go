package draft

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/cdc/cdc/source"
)

// A Proposal is what has been found in a database.
type Proposal struct {
	Tables []*Block
	Names  []string
	// AsksStart is set if a table has rows, and nothing to tell which were sent before.
	AsksStart bool
}

var (
	outgoing = regexp.MustCompile(`outbox|event|message|publish|watermill|^task`)
	incoming = regexp.MustCompile(`inbox|processed|received|archive|offset|snapshot`)
	shardEnd = regexp.MustCompile(`\d+$`)

	payloadColumns = []string{"payload", "data", "body", "content", "message", "value", "serialized_event", "event_data", "event"}
)

// isEventTable goes by the names of the table and its columns.
func isEventTable(t *source.Table) bool {
	name, payload := strings.ToLower(t.Name), t.Find(payloadColumns...)
	if payload < 0 || !slices.Contains([]source.Kind{source.JSON, source.Text, source.Binary}, t.Columns[payload].Kind) || incoming.MatchString(name) {
		return false
	}
	return outgoing.MatchString(name) || t.Find("event_type", "aggregate_id") >= 0 || t.Find("payload") >= 0 && t.Find("type", "topic") >= 0
}

// Discover proposes settings for the event tables of a catalog. It reads a few rows of each.
func Discover(ctx context.Context, db source.Database, catalog *source.Catalog) (p Proposal, err error) {
	tables := slices.DeleteFunc(slices.Concat(catalog.Tables...), func(t *source.Table) bool { return !isEventTable(t) })
	for len(tables) > 0 {
		first := tables[0]
		var shards []*source.Table
		tables = slices.DeleteFunc(tables, func(t *source.Table) bool {
			if t != first && !areShards(t, first) {
				return false
			}
			shards = append(shards, t)
			return true
		})
		s, err := takeSample(ctx, db, shards)
		if err != nil {
			return p, err
		}
		name, block := first.String(), new(Block)
		if len(shards) > 1 {
			name = shardPattern(shards)
		}
		block.Set("name", name)
		marked := s.propose(block, catalog.Zone)
		p.Tables, p.Names, p.AsksStart = append(p.Tables, block), append(p.Names, name), p.AsksStart || s.rows > 0 && !marked
	}
	return p, nil
}

// areShards reports whether two tables differ only in the numbers that end their names and their schemas'.
func areShards(a, b *source.Table) bool {
	stem := func(name string) string { return shardEnd.ReplaceAllString(name, "0") }
	return stem(a.Schema) == stem(b.Schema) && stem(a.Name) == stem(b.Name) && slices.Equal(a.Columns, b.Columns)
}

// shardPattern takes in only numbers of the same width if it can, and so no copy such as task_00_old.
func shardPattern(shards []*source.Table) string {
	part := func(of func(*source.Table) string) string {
		name := of(shards[0])
		digits := strings.Repeat("[0-9]", len(shardEnd.FindString(name)))
		switch {
		case !slices.ContainsFunc(shards, func(t *source.Table) bool { return of(t) != name }):
			return name
		case slices.ContainsFunc(shards, func(t *source.Table) bool { return len(of(t)) != len(name) }):
			digits = "*[0-9]"
		}
		return shardEnd.ReplaceAllString(name, digits)
	}
	return part(func(t *source.Table) string { return t.Schema }) + "." + part(func(t *source.Table) string { return t.Name })
}
