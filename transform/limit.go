package transform

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/source"
)

// MaxRowSize bounds the sum of the lengths of a row's values, and with it the
// memory that a dead letter takes. It is 64 MiB of payload and 1 MiB for the rest.
const MaxRowSize = 65 << 20

// maxPassedValue is the length of the longest value that is kept of a row that is passed over.
const maxPassedValue = 4 << 10

func sizeOf(row *source.Row) int {
	size := 0
	for _, v := range row.Values {
		size += len(v)
	}
	return size
}

// passOver deals with a row above MaxRowSize. Its large values would be lost,
// so that takes a person's consent, given for this very row.
func (m *Mapping) passOver(b *sink.Batch, e *event, size int, at fmt.Stringer) error {
	digest := digestOf(e.row)
	if !slices.Contains(m.env.Pass, digest) {
		return problem.New("table %s has a row of %d bytes, and the limit is %d", m.table, size, MaxRowSize).
			WithFix("to go on without its large values, run `cdc checkpoint reset %s --pass %s`", m.env.Source, digest)
	}
	e.fault = problem.New("the row was passed over: it has %d bytes, and the limit is %d", size, MaxRowSize).
		WithFix("take the omitted values from the table, and write the event again in a smaller form")
	return m.addDeadLetter(b, e, at, maxPassedValue)
}

// digestOf identifies a row by its table and values, which are the same however it was read.
func digestOf(row *source.Row) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q", row.Table)
	for _, v := range row.Values {
		if v == nil {
			fmt.Fprint(h, "null,")
			continue
		}
		fmt.Fprintf(h, "%d:", len(v))
		h.Write(v)
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}
