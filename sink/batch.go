package sink

import "slices"

// A Header is one header of a Record.
type Header struct {
	Key   string
	Value []byte
}

// A Record is one message.
type Record struct {
	Topic      string // empty for a dead letter, whose place the Store knows
	Key, Value []byte
	Headers    []Header
}

// Size returns an upper bound of the bytes that r takes on the wire.
func (r *Record) Size() int {
	const recordFraming, headerFraming = 32, 10
	size := recordFraming + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}

// Header returns the value of r's first header with a key, or nil.
func (r *Record) Header(key string) []byte {
	for _, h := range r.Headers {
		if h.Key == key {
			return h.Value
		}
	}
	return nil
}

// Clone returns a copy of r that shares no memory with it.
func (r *Record) Clone() Record {
	clone := Record{Topic: r.Topic, Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)}
	for _, h := range r.Headers {
		clone.Headers = append(clone.Headers, Header{h.Key, slices.Clone(h.Value)})
	}
	return clone
}

// A Batch is what becomes durable together. Its records live in a few blocks
// that are reused after Reset, so that a steady stream allocates nothing.
type Batch struct {
	Records, Dead []Record
	Checkpoint    []byte

	size    int
	blocks  [][]byte // those before blocks[filling] are full, those after it are empty
	filling int
	headers []Header
}

// The first block is small enough for an idle source. Each further one is twice
// the last, up to maxBlock, and a value that would fill over half of that stays outside.
const (
	minBlock = 64 << 10
	maxBlock = 1 << 20
)

// Add appends a copy of r to Records, with more joined to its value.
func (b *Batch) Add(r *Record, more ...[]byte) { b.Records = append(b.Records, b.copyOf(r, more)) }

// AddDead appends a copy of r to Dead.
func (b *Batch) AddDead(r *Record) { b.Dead = append(b.Dead, b.copyOf(r, nil)) }

// Size returns the sum of the records' sizes.
func (b *Batch) Size() int { return b.size }

// Reset empties b. The records that it held are no longer valid.
func (b *Batch) Reset() {
	// Clearing lets go of the large values, which live outside the blocks.
	clear(b.Records)
	clear(b.Dead)
	clear(b.headers)
	for i := range b.blocks {
		b.blocks[i] = b.blocks[i][:0]
	}
	*b = Batch{Records: b.Records[:0], Dead: b.Dead[:0], blocks: b.blocks, headers: b.headers[:0]}
}

func (b *Batch) copyOf(r *Record, more [][]byte) Record {
	first := len(b.headers)
	for _, h := range r.Headers {
		b.headers = append(b.headers, Header{h.Key, b.keep(h.Value, nil)})
	}
	kept := Record{Topic: r.Topic, Key: b.keep(r.Key, nil), Value: b.keep(r.Value, more), Headers: slices.Clip(b.headers[first:])}
	b.size += kept.Size()
	return kept
}

// keep copies data and more into one piece, keeping nil apart from empty: a broker tells them apart.
func (b *Batch) keep(data []byte, more [][]byte) []byte {
	if data == nil {
		return nil
	}
	size := len(data)
	for _, m := range more {
		size += len(m)
	}
	kept := append(b.reserve(size), data...)
	for _, m := range more {
		kept = append(kept, m...)
	}
	return kept
}

// reserve returns an empty slice with room for exactly size bytes.
func (b *Batch) reserve(size int) []byte {
	if size > maxBlock/2 {
		if last := len(b.blocks) - 1; last > b.filling { // it takes the place of an empty block, or a batch could hold twice its size
			b.blocks = slices.Delete(b.blocks, last, last+1)
		}
		return make([]byte, 0, size)
	}
	for ; ; b.filling++ {
		if b.filling == len(b.blocks) {
			b.blocks = append(b.blocks, make([]byte, 0, min(minBlock<<min(b.filling, 8), maxBlock)))
		}
		block := b.blocks[b.filling]
		if end := len(block) + size; end <= cap(block) {
			b.blocks[b.filling] = block[:end]
			return block[len(block):len(block):end]
		}
	}
}
