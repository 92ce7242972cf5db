package kafka

import (
	"sync"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sink"
)

// scratch holds one request's records in the form that sarama wants, pointers and all, and
// is reused so that they cost no allocation. When a slice grows, what was
// handed out before stays valid in the array left behind.
type scratch struct {
	records    []sarama.Record
	recordRefs []*sarama.Record
	headers    []sarama.RecordHeader
	headerRefs []*sarama.RecordHeader
	headerKeys []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// convert returns one batch's records, which are valid until release.
func (s *scratch) convert(records []*sink.Record) []*sarama.Record {
	first := len(s.recordRefs)
	for i, r := range records {
		s.records = append(s.records, sarama.Record{
			OffsetDelta: int64(i), Key: r.Key, Value: r.Value, Headers: s.convertHeaders(r.Headers),
		})
		s.recordRefs = append(s.recordRefs, &s.records[len(s.records)-1])
	}
	return s.recordRefs[first:]
}

func (s *scratch) convertHeaders(headers []sink.Header) []*sarama.RecordHeader {
	first := len(s.headerRefs)
	for _, h := range headers {
		start := len(s.headerKeys)
		s.headerKeys = append(s.headerKeys, h.Key...)
		s.headers = append(s.headers, sarama.RecordHeader{Key: s.headerKeys[start:], Value: h.Value})
		s.headerRefs = append(s.headerRefs, &s.headers[len(s.headers)-1])
	}
	return s.headerRefs[first:]
}

func (s *scratch) release() {
	clear(s.records) // they would keep a large value alive
	clear(s.recordRefs)
	*s = scratch{s.records[:0], s.recordRefs[:0], s.headers[:0], s.headerRefs[:0], s.headerKeys[:0]}
	scratches.Put(s)
}
