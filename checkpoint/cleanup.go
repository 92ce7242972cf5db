package checkpoint

import "encoding/binary"

// A Cleanup is some published rows of one table.
type Cleanup struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"` // of its primary key
	// Keys has each row's values in those columns, each after its length as a varint.
	Keys []byte `json:"keys"`
	// Digests has 8 bytes for each row that was polled. A key alone may come to stand for another row.
	Digests []byte `json:"digests,omitempty"`
	// Digested names the columns that those were made of.
	Digested []string `json:"digested,omitempty"`
	// Transactions are PostgreSQL's ids of those that inserted the rows.
	Transactions []uint32 `json:"transactions,omitempty"`
}

// AddValue adds the next value of a key.
func (c *Cleanup) AddValue(value []byte) {
	c.Keys = append(binary.AppendUvarint(c.Keys, uint64(len(value))), value...)
}

// Size returns about the bytes that c's rows take.
func (c *Cleanup) Size() int { return len(c.Keys) + len(c.Digests) + 8*len(c.Transactions) }

// Rows returns each row's key.
func (c *Cleanup) Rows() [][][]byte {
	keys, _ := c.unpack() // Decode has checked it
	return keys
}

func (c *Cleanup) unpack() (keys [][][]byte, ok bool) {
	var values [][]byte
	for rest := c.Keys; len(rest) > 0; {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return nil, false
		}
		values, rest = append(values, rest[n:][:length]), rest[n:][length:]
	}
	width := len(c.Columns)
	for ; width > 0 && len(values) >= width; values = values[width:] {
		keys = append(keys, values[:width])
	}
	return keys, width > 0 && len(values) == 0 && (len(c.Digests) == 0 || len(c.Digests) == 8*len(keys))
}
