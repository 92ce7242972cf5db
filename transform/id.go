package transform

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/cdc/cdc/source"
)

const uuidSize = len(uuid.UUID{})

// readID follows the timestamp, which is part of a derived id when it is the row's own.
func (m *Mapping) readID(e *event, withTime bool) {
	x := m.exprs[eventID]
	v := x.eval(e)
	id := m.member(e, eventID, e.spell(x, v))
	switch {
	case id == nil || !v.isInteger():
		e.parts[eventID] = id
	case e.parts[timestamp] != nil:
		e.rowID = id
		e.parts[eventID] = m.deriveID(e, withTime)
	}
}

func (v value) isInteger() bool {
	if v.kind == source.Number || v.kind == source.JSON {
		return !slices.ContainsFunc(v.data, func(c byte) bool { return !isDigit(c) })
	}
	return v.kind == source.Integer
}

func idPrefix(sourceName string, table *source.Table) []byte {
	return fmt.Appendf(nil, "%scdc://%s/%s/", uuid.NameSpaceURL[:], sourceName, table)
}

// deriveID makes a UUID of version 5, as uuid.NewSHA1 does but without allocating.
func (m *Mapping) deriveID(e *event, withTime bool) []byte {
	start := len(e.buf)
	e.buf = append(append(e.buf, m.idPrefix...), e.rowID...)
	if withTime {
		e.buf = append(append(e.buf, '/'), e.parts[timestamp]...)
	}
	sum := sha1.Sum(e.buf[start:])
	sum[6] = sum[6]&0x0f | 0x50 // the version
	sum[8] = sum[8]&0x3f | 0x80 // the variant
	e.buf = appendUUID(e.buf[:start], sum[:uuidSize])
	return e.buf[start:]
}

func appendUUID(dst, id []byte) []byte {
	dst = append(hex.AppendEncode(dst, id[:4]), '-')
	dst = append(hex.AppendEncode(dst, id[4:6]), '-')
	dst = append(hex.AppendEncode(dst, id[6:8]), '-')
	dst = append(hex.AppendEncode(dst, id[8:10]), '-')
	return hex.AppendEncode(dst, id[10:])
}
