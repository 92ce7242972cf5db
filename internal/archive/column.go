package archive

import (
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// A column reads rows of one column chunk, forwards, and only the pages that have them.
type column struct {
	chunk parquet.ColumnChunk
	pages parquet.Pages
	page  parquet.Page

	values, unread []parquet.Value
	next, end      int64 // the row that unread begins with, and the first of the next page
}

// row returns the values of a row, which are valid until the next call.
func (c *column) row(n int64) ([]parquet.Value, error) {
	if n >= c.end {
		if err := c.load(n); err != nil {
			return nil, err
		}
	}
	for ; len(c.unread) > 0; c.next++ {
		count := 1
		for count < len(c.unread) && c.unread[count].RepetitionLevel() > 0 {
			count++
		}
		values := c.unread[:count]
		if c.unread = c.unread[count:]; c.next == n {
			c.next++
			return values, nil
		}
	}
	return nil, io.ErrUnexpectedEOF
}

func (c *column) load(n int64) (err error) {
	if c.pages == nil {
		c.pages = c.chunk.Pages()
	}
	if n > c.end {
		if _, err := c.chunk.OffsetIndex(); err != nil { // without which seeking reads all before
			return err
		}
		if err := c.pages.SeekToRow(n); err != nil {
			return err
		}
	}
	parquet.Release(c.page)
	if c.page, err = c.pages.ReadPage(); err != nil {
		return err
	}
	count, reader := int(c.page.NumValues()), c.page.Values()
	c.values = slices.Grow(c.values[:0], count)[:count]
	for read := 0; read < count; {
		more, err := reader.ReadValues(c.values[read:])
		if read += more; err != nil && (read < count || !errors.Is(err, io.EOF)) {
			return err
		}
	}
	c.unread, c.next, c.end = c.values, n, n+c.page.NumRows()
	return nil
}

func (c *column) close() {
	if parquet.Release(c.page); c.pages != nil {
		_ = c.pages.Close() // it only frees buffers
	}
}

func bytesOf(v parquet.Value) []byte {
	if data := v.ByteArray(); data != nil || v.IsNull() {
		return data
	}
	return []byte{}
}
