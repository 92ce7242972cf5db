package postgres

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/cdc/cdc/source"
)

// messageTable returns the table that stands for what pg_logical_emit_message writes under a prefix.
func messageTable(prefix string) *source.Table {
	return &source.Table{Schema: "pg_logical", Name: prefix, Messages: true, Columns: []source.Column{
		{Name: "lsn", Kind: source.Integer}, {Name: source.MessageContent, Kind: source.Binary},
	}}
}

// message takes a logical decoding message. Those within a transaction count as its inserts do.
func (d *decoder) message(body []byte) error {
	const header = 1 + 8 // the flags and the LSN
	if len(body) < header {
		return errMalformed
	}
	prefix, content, _ := bytes.Cut(body[header:], []byte{0})
	if len(content) < 4 || int(binary.BigEndian.Uint32(content)) != len(content)-4 {
		return errMalformed
	}
	table := d.messages[string(prefix)]
	if transactional := body[0]&1 != 0; !transactional {
		if table != nil {
			d.onStrayMessage(table.Name) // it comes even when its transaction rolls back
		}
		return nil
	}
	if !d.open {
		return errMalformed
	}
	if d.commit < d.at.base.Messages || !d.count() || table == nil {
		return nil
	}
	d.spelledLSN = strconv.AppendUint(d.spelledLSN[:0], binary.BigEndian.Uint64(body[1:]), 10)
	d.row.Values = append(d.row.Values[:0], d.spelledLSN, content[4:])
	return d.emitRow(table)
}

func (db *Database) strayMessageWarning() func(prefix string) {
	sometimes := rate.Sometimes{Interval: time.Minute}
	return func(prefix string) {
		sometimes.Do(func() {
			db.opts.Log.Warn("a message that is not transactional was left out", zap.String("prefix", prefix),
				zap.String("fix", "pass true as the first argument of pg_logical_emit_message"))
		})
	}
}
