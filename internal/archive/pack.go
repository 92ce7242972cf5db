package archive

import (
	"encoding/binary"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/sink"
)

// pack appends an event in a form that only unpack reads. It is for holding many, without a pointer for the collector to follow.
func pack(b []byte, e *history.Event) []byte {
	for _, n := range [...]int64{e.Sequence, e.Time.UnixMicro(), e.Sent.UnixMilli(), e.Offset, int64(e.Partition), int64(len(e.Headers))} {
		b = binary.AppendVarint(b, n)
	}
	b = packText(packText(packText(b, e.Topic), e.TopicID), string(e.Tier))
	for _, data := range [...][]byte{e.ID, e.Type, e.Key, e.Value} {
		b = packBytes(b, data)
	}
	for _, h := range e.Headers {
		b = packBytes(packText(b, h.Key), h.Value)
	}
	return b
}

func packText(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

func packBytes(b, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(b, -1)
	}
	return append(binary.AppendVarint(b, int64(len(data))), data...)
}

type unpacker []byte

func (u *unpacker) number() int64 {
	n, size := binary.Varint(*u)
	*u = (*u)[size:]
	return n
}

func (u *unpacker) bytes() (data []byte) {
	if size := u.number(); size >= 0 {
		data, *u = (*u)[:size:size], (*u)[size:]
	}
	return data
}

// sequenceOf returns that of a packed event.
func sequenceOf(b []byte) int64 { return (*unpacker)(&b).number() }

// unpack fills e, which then points into b, and returns the rest.
func unpack(b []byte, e *history.Event) []byte {
	u := unpacker(b)
	e.Sequence, e.Time, e.Sent = u.number(), time.UnixMicro(u.number()).UTC(), time.UnixMilli(u.number()).UTC()
	e.Offset, e.Partition = u.number(), int32(u.number())
	resize(&e.Headers, int(u.number()))
	setText(&e.Topic, u.bytes())
	setText(&e.TopicID, u.bytes())
	setText(&e.Tier, u.bytes())
	e.ID, e.Type, e.Key, e.Value = u.bytes(), u.bytes(), u.bytes(), u.bytes()
	for i := range e.Headers {
		setText(&e.Headers[i].Key, u.bytes())
		e.Headers[i].Value = u.bytes()
	}
	return u
}

// setText allocates only if the text has changed, which from one event to the next it seldom has.
func setText[T ~string](text *T, data []byte) {
	if string(*text) != string(data) {
		*text = T(data)
	}
}

func resize(headers *[]sink.Header, n int) {
	if cap(*headers) < n {
		*headers = make([]sink.Header, n)
	}
	*headers = (*headers)[:n]
}
