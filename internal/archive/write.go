package archive

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	compress "github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/cdc/cdc/internal/history"
)

// columns is the files' schema. Those that a search can do without come last, so that the others lie together.
type columns struct {
	EventID   *string `parquet:"event_id,plain"`
	EventType *string `parquet:"event_type,dict"`
	Timestamp int64   `parquet:"timestamp,timestamp(microsecond),delta"`
	Key       []byte  `parquet:"key,optional"`
	Topic     string  `parquet:"topic,dict"`
	TopicID   string  `parquet:"topic_id,dict"`
	Partition int32   `parquet:"partition,dict"`
	Offset    int64   `parquet:"offset,delta"`
	SentAt    int64   `parquet:"sent_at,timestamp(millisecond),delta"`
	Sequence  int64   `parquet:"sequence,delta"`
	Value     []byte  `parquet:"value,optional"`
	Headers   []struct {
		Key   string `parquet:"key,dict"`
		Value []byte `parquet:"value,optional"`
	} `parquet:"headers,list"`
}

// The numbers of the columns.
const (
	idColumn = iota
	typeColumn
	timeColumn
	keyColumn
	topicColumn
	topicIDColumn
	partitionColumn
	offsetColumn
	sentColumn
	sequenceColumn
	valueColumn
	headerKeyColumn
	headerValueColumn
	columnCount
)

// A row group ends at either of these, before compression.
const groupBytes, groupRows = 48 << 20, 100_000

// A codec is Parquet's with one encoder. The library's pools several, and the cold tier's take 50 MB each.
type codec struct {
	*zstd.Codec
	encoder *compress.Encoder
}

func (c codec) Encode(dst, src []byte) ([]byte, error) { return c.encoder.EncodeAll(src, dst[:0]), nil }

// A writer makes files in memory, one after the other.
type writer struct {
	parquet *parquet.GenericWriter[columns]
	tier    history.Tier
	data    bytes.Buffer
	file    File
	grouped int // the bytes of the open row group
	row     [1]parquet.Row
	texts   []byte
}

func newWriter(tier history.Tier) *writer {
	const bitsPerValue = 16 // for one false hit in 700 row groups
	level, pageSize := compress.SpeedFastest, 256<<10
	if tier == history.Cold {
		level, pageSize = compress.SpeedBestCompression, 1<<20
	}
	encoder, _ := compress.NewWriter(nil, compress.WithEncoderLevel(level), compress.WithWindowSize(pageSize), compress.WithEncoderConcurrency(1), // which are valid
		compress.WithZeroFrames(true), compress.WithEncoderCRC(false), compress.WithAllLitEntropyCompression(true))
	w := &writer{tier: tier}
	w.parquet = parquet.NewGenericWriter[columns](&w.data, parquet.Compression(codec{new(zstd.Codec), encoder}), parquet.PageBufferSize(pageSize),
		parquet.MaxRowsPerRowGroup(groupRows), parquet.DictionaryMaxBytes(1<<20), parquet.KeyValueMetadata("cdc.version", strconv.Itoa(Version)),
		parquet.BloomFilters(parquet.SplitBlockFilter(bitsPerValue, "event_id"), parquet.SplitBlockFilter(bitsPerValue, "key")),
		parquet.SkipPageBounds("value"), parquet.SkipPageBounds("headers", "list", "element", "value"), parquet.DataPageStatistics(false))
	return w
}

func (w *writer) add(e *history.Event) error {
	if w.file.Events++; w.file.Events == 1 {
		w.file.Oldest, w.file.Newest, w.file.FirstSequence = e.Time, e.Time, e.Sequence
	}
	if w.file.LastSequence = e.Sequence; e.Time.Before(w.file.Oldest) {
		w.file.Oldest = e.Time
	} else if e.Time.After(w.file.Newest) {
		w.file.Newest = e.Time
	}
	w.texts = w.texts[:0]
	w.row[0] = w.appendRow(w.row[0][:0], e)
	if _, err := w.parquet.WriteRows(w.row[:]); err != nil {
		return err
	}
	if w.grouped += e.Size(); w.grouped < groupBytes {
		return nil
	}
	w.grouped = 0
	return w.parquet.Flush()
}

// text returns a string's bytes, which are valid until the next row.
func (w *writer) text(s string) []byte {
	w.texts = append(w.texts, s...)
	return w.texts[len(w.texts)-len(s):]
}

func (w *writer) appendRow(row parquet.Row, e *history.Event) parquet.Row {
	row = append(row,
		optional(asText(e.ID), 0, 1, idColumn), optional(asText(e.Type), 0, 1, typeColumn), required(parquet.Int64Value(e.Time.UnixMicro()), timeColumn),
		optional(e.Key, 0, 1, keyColumn), required(parquet.ByteArrayValue(w.text(e.Topic)), topicColumn), required(parquet.ByteArrayValue(w.text(e.TopicID)), topicIDColumn),
		required(parquet.Int32Value(e.Partition), partitionColumn), required(parquet.Int64Value(e.Offset), offsetColumn),
		required(parquet.Int64Value(e.Sent.UnixMilli()), sentColumn), required(parquet.Int64Value(e.Sequence), sequenceColumn), optional(e.Value, 0, 1, valueColumn))
	if len(e.Headers) == 0 {
		return append(row, required(parquet.NullValue(), headerKeyColumn), required(parquet.NullValue(), headerValueColumn))
	}
	for i, h := range e.Headers {
		row = append(row, parquet.ByteArrayValue(w.text(h.Key)).Level(min(i, 1), 1, headerKeyColumn))
	}
	for i, h := range e.Headers {
		row = append(row, optional(h.Value, min(i, 1), 2, headerValueColumn))
	}
	return row
}

func required(v parquet.Value, column int) parquet.Value { return v.Level(0, 0, column) }

func optional(data []byte, repetition, definition, column int) parquet.Value {
	if data == nil {
		return parquet.NullValue().Level(repetition, definition-1, column)
	}
	return parquet.ByteArrayValue(data).Level(repetition, definition, column)
}

// asText keeps a stranger's record from making a file that SQL engines refuse. Its headers still have the bytes.
func asText(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	return bytes.ToValidUTF8(data, []byte("\uFFFD"))
}

// finish returns the file for a change, and its content, which is valid until the next add.
func (w *writer) finish(c *change) (*File, []byte, error) {
	if err := w.parquet.Close(); err != nil {
		return nil, nil, err
	}
	f, data := w.file, w.data.Bytes()
	const trailer = 8 // the footer's length, and Parquet's mark
	f.Name = fmt.Sprintf("%s/day=%s/%s-%d-%s.parquet", tierFolder(w.tier, c.Source), f.day().Format(time.DateOnly), c.ID, c.Generation, newID())
	f.Tier, f.Size, f.SHA256 = w.tier, int64(len(data)), checksum(data)
	f.Footer = int64(binary.LittleEndian.Uint32(data[len(data)-trailer:])) + trailer
	f.FooterCRC = crc32.ChecksumIEEE(data[f.Size-f.Footer:])
	w.file, w.grouped = File{}, 0
	w.data.Reset()
	w.parquet.Reset(&w.data)
	return &f, data, nil
}

// generationOf returns the generation that a file was written for, if it is one of a manifest's archive.
func (m *manifest) generationOf(name string) (generation int64, own bool) {
	rest, own := strings.CutPrefix(path.Base(name), m.ID+"-")
	digits, _, _ := strings.Cut(rest, "-")
	generation, err := strconv.ParseInt(digits, 10, 64)
	return generation, own && err == nil
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
