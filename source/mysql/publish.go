package mysql

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql/binlog"
	"github.com/cdc/cdc/source/mysql/column"
)

// publish emits the rows of tx, which the current transaction has just committed.
func (r *reader) publish(ctx context.Context, tx *transaction) (err error) {
	var rollbacks []rollback
	if tx.unseen || len(tx.rollbacks) > 0 {
		if rollbacks, err = r.findRollbacks(ctx, tx); err != nil {
			return err
		}
	}
	r.row.Behind = r.row.Behind || tx.unheld // it is large
	var rows, done int64
	if r.resuming() {
		done = r.at.Rows
	}
	return r.visit(ctx, tx, func(e *binlog.Event, ordinal int, w *watched) error {
		undone := func(b rollback) bool { return b.from < ordinal && ordinal < b.at }
		if w == nil || !r.inForce(w) || slices.ContainsFunc(rollbacks, undone) {
			return nil
		}
		if e.Type == replication.TABLE_MAP_EVENT {
			return r.describe(ctx, w, e)
		}
		var emitErr error
		err := w.decoder.Rows(e.Body, func(values [][]byte) error {
			if rows++; rows > done && (w.configured != nil || w.Gone != nil) {
				r.row.Table, r.row.Values = w.table, values
				emitErr = r.emit(&r.row, &rowCursor{r.cursor(), r.current.GTID, rows})
			}
			return emitErr
		})
		switch {
		case err == nil || emitErr != nil:
			return emitErr
		case errors.Is(err, column.ErrPartialImage):
			return source.Gap(r.db.opts.Name, "a row of %s was logged at %v without some of its columns: its session's binlog_row_image is not FULL",
				w.name, tx.Start)
		}
		return source.Gap(r.db.opts.Name, "a row of %s at %v cannot be read: %v", w.name, tx.Start, err)
	})
}
