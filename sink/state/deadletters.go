package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cdc/cdc/sink"
)

// Letters are written and read a page at a time. A page of whole ones must fit MySQL's packet when it is escaped.
const (
	maxDeadSize = 256 << 10
	pageSize    = 64
)

func (d *Database) insertDead(ctx context.Context, tx *sql.Tx, source string, letters []sink.Record) error {
	for page := range slices.Chunk(letters, pageSize) {
		var args []any
		for _, l := range page {
			headers, _ := json.Marshal(l.Headers) // nothing in it can fail
			args = append(args, source, l.Key, headers, l.Value)
		}
		values := strings.Repeat(", (?, ?, ?, ?)", len(page))[1:]
		if _, err := d.exec(ctx, tx, "INSERT INTO cdc_dead_letter (source, record_key, headers, value) VALUES"+values, args...); err != nil {
			return err
		}
	}
	return nil
}

func (d *Database) lastDead(ctx context.Context, source string) (place int64, err error) {
	err = d.query(ctx, "SELECT coalesce(max(place), 0) FROM cdc_dead_letter WHERE source = ?", []any{source}, []any{&place}, func() {})
	return place, err
}

// readDead passes each the letters after a place that are there now. It has no query open meanwhile.
func (d *Database) readDead(ctx context.Context, source string, after int64, each func(int64, *sink.Record) error) error {
	type letter struct {
		sink.Record
		place   int64
		headers []byte
	}
	last, err := d.lastDead(ctx, source)
	for err == nil && after < last {
		var l letter
		var page []letter
		err = d.query(ctx, "SELECT place, record_key, headers, value FROM cdc_dead_letter WHERE source = ? AND place > ? AND place <= ? ORDER BY place LIMIT ?",
			[]any{source, after, last, pageSize}, []any{&l.place, &l.Key, &l.headers, &l.Value}, func() { page = append(page, l) })
		if len(page) == 0 {
			break
		}
		for i := 0; i < len(page) && err == nil; i++ {
			l := &page[i]
			l.Topic, after = sink.DeadLetterTopic(source), l.place
			if err = json.Unmarshal(l.headers, &l.Headers); err == nil {
				err = each(l.place, &l.Record)
			}
		}
	}
	return err
}

// ReadDead implements sink.DeadLetters. What is not a source, such as a consumer group, has none here.
func (s *Store) ReadDead(ctx context.Context, source string, each func(int64, *sink.Record) error) error {
	if s.databases[source] == nil {
		return nil
	}
	return s.databases[source].readDead(ctx, source, 0, each)
}

// TrimDead implements sink.DeadLetters.
func (s *Store) TrimDead(ctx context.Context, source string, before int64) error {
	d := s.databases[source]
	_, err := d.exec(ctx, d.pool, "DELETE FROM cdc_dead_letter WHERE source = ? AND place < ?", source, before)
	return err
}
