package archive

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/history"
)

// A reader is an open file. It asks the store for each piece, unless that lies in the one that it has fetched ahead.
type reader struct {
	*File
	ctx     context.Context
	bucket  bucket.Bucket
	parquet *parquet.File

	ahead   []byte
	aheadAt int64
	failure error // the store's, which Parquet's reader may not pass on as it is
}

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= r.aheadAt && offset+int64(len(p)) <= r.aheadAt+int64(len(r.ahead)) {
		return copy(p, r.ahead[offset-r.aheadAt:]), nil
	}
	if r.failure = r.bucket.Read(r.ctx, r.Name, offset, p); r.failure != nil {
		return 0, r.failure
	}
	return len(p), nil
}

func (r *reader) fetchAhead(from, to int64) error {
	if from >= r.aheadAt && to <= r.aheadAt+int64(len(r.ahead)) {
		return nil
	} else if from < 0 || to < from || to > r.Size {
		return io.ErrUnexpectedEOF
	}
	piece := make([]byte, to-from)
	_, err := r.ReadAt(piece, from)
	if err == nil {
		r.ahead, r.aheadAt = piece, from
	}
	return err
}

// smallFile is the size up to which one request for all is cheaper than several.
const smallFile = 64 << 10

func (r *reader) open() (err error) {
	from := r.Size - r.Footer
	if r.Size <= smallFile {
		from = 0
	}
	if err = r.fetchAhead(from, r.Size); err != nil {
		return err
	}
	if crc32.ChecksumIEEE(r.ahead[len(r.ahead)-int(r.Footer):]) != r.FooterCRC {
		return errors.New("it is not the file that the manifest lists")
	}
	r.parquet, err = parquet.OpenFile(r, r.Size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(32<<10))
	return err
}

func (r *reader) metadata(group, column int) *format.ColumnMetaData {
	return &r.parquet.Metadata().RowGroups[group].Columns[column].MetaData
}

// fetchColumns gets the chunks of some columns, which lie together, in one request.
func (r *reader) fetchColumns(group, first, last int) error {
	start := func(m *format.ColumnMetaData) int64 {
		if m.DictionaryPageOffset > 0 {
			return m.DictionaryPageOffset
		}
		return m.DataPageOffset
	}
	end := r.metadata(group, last)
	return r.fetchAhead(start(r.metadata(group, first)), start(end)+end.TotalCompressedSize)
}

// bounds returns the least and the greatest of a column of numbers.
func (r *reader) bounds(group, column int) (least, greatest int64) {
	low, high, _ := r.parquet.RowGroups()[group].ColumnChunks()[column].(*parquet.FileColumnChunk).Bounds() // every file has them
	return low.Int64(), high.Int64()
}

// mayHave asks a column's bloom filter, of which it reads one block.
func (r *reader) mayHave(group, column int, value []byte) (bool, error) {
	m := r.metadata(group, column)
	header := int64(m.BloomFilterLength % bloom.BlockSize) // as that is shorter than a block, which spares a request for it
	size := int64(m.BloomFilterLength) - header
	if size <= 0 {
		return true, nil
	}
	return bloom.CheckSplitBlock(io.NewSectionReader(r, m.BloomFilterOffset+header, size), size, bloom.XXH64{}.Sum64(value))
}

// rowsWith returns the rows of a group that have a value in a column.
func (r *reader) rowsWith(group, number int, value string) (rows []int64, err error) {
	if may, err := r.mayHave(group, number, []byte(value)); err != nil || !may {
		return nil, err
	}
	if err := r.fetchColumns(group, number, number); err != nil {
		return nil, err
	}
	g := r.parquet.RowGroups()[group]
	c := column{chunk: g.ColumnChunks()[number]}
	defer c.close()
	for n := range g.NumRows() {
		values, err := c.row(n)
		if err != nil {
			return nil, err
		} else if !values[0].IsNull() && string(values[0].ByteArray()) == value {
			rows = append(rows, n)
		}
	}
	return rows, nil
}

// fewRows is how many are worth fetching page by page.
const fewRows = 16

// events passes each some rows of a group, or with nil, all. The error of each comes back as it is.
func (r *reader) events(group int, rows []int64, brief bool, each func(*history.Event) error) error {
	g, chunks := r.parquet.RowGroups()[group], r.parquet.Metadata().RowGroups[group].Columns
	columns := make([]column, columnCount)
	if brief {
		columns = columns[:valueColumn]
	}
	for i := range columns {
		columns[i].chunk = g.ColumnChunks()[i]
		defer columns[i].close()
	}
	defer func() { r.ahead = nil }()
	count, last := g.NumRows(), chunks[columnCount-1]
	var err error
	if rows != nil {
		count, err = int64(len(rows)), r.fetchAhead(chunks[0].OffsetIndexOffset, last.OffsetIndexOffset+int64(last.OffsetIndexLength))
		for i := 0; i < len(columns) && err == nil; i++ {
			_, err = columns[i].chunk.OffsetIndex()
		}
	}
	if err == nil && (rows == nil || count > fewRows) {
		err = r.fetchColumns(group, 0, len(columns)-1)
	}
	e := &history.Event{Tier: r.Tier}
	for i := int64(0); i < count && err == nil; i++ {
		n := i
		if rows != nil {
			n = rows[i]
		}
		if err = readRow(columns, n, e); err == nil {
			if err := each(e); err != nil {
				return err
			}
		}
	}
	return r.blame(err)
}

func readRow(columns []column, n int64, e *history.Event) (err error) {
	var row [columnCount][]parquet.Value
	for i := range columns {
		if row[i], err = columns[i].row(n); err != nil {
			return err
		}
	}
	e.ID, e.Type, e.Key = bytesOf(row[idColumn][0]), bytesOf(row[typeColumn][0]), bytesOf(row[keyColumn][0])
	e.Time, e.Sent = time.UnixMicro(row[timeColumn][0].Int64()).UTC(), time.UnixMilli(row[sentColumn][0].Int64()).UTC()
	e.Partition, e.Offset, e.Sequence = row[partitionColumn][0].Int32(), row[offsetColumn][0].Int64(), row[sequenceColumn][0].Int64()
	setText(&e.Topic, row[topicColumn][0].ByteArray())
	setText(&e.TopicID, row[topicIDColumn][0].ByteArray())
	if len(columns) < columnCount {
		return nil
	}
	keys, values := row[headerKeyColumn], row[headerValueColumn]
	if e.Value = bytesOf(row[valueColumn][0]); len(keys) != len(values) {
		return errors.New("its headers' names and values do not match")
	} else if keys[0].IsNull() {
		keys = nil
	}
	resize(&e.Headers, len(keys))
	for i, key := range keys {
		setText(&e.Headers[i].Key, key.ByteArray())
		e.Headers[i].Value = bytesOf(values[i])
	}
	return nil
}
