package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sink"
)

// A Message is a record in its place.
type Message struct {
	sink.Record
	TopicID   string
	Partition int32
	Offset    int64
	Sent      time.Time
}

// Stream returns where m is.
func (m *Message) Stream() Stream { return Stream{m.Topic, m.TopicID, m.Partition} }

// A Cursor goes through the committed records of a span.
type Cursor struct {
	reader  *Reader
	unread  Span
	atOnce  int32
	fetched []stored
	message Message
}

// fetchSize is how many bytes, as they are compressed, one request asks for.
const fetchSize = 512 << 10

// Open returns a cursor that is one of some which are used side by side, and so share their memory.
func (r *Reader) Open(span Span, among int) *Cursor {
	return &Cursor{reader: r, unread: span, atOnce: int32(min(max(2*fetchSize/among, 4<<10), fetchSize))}
}

// Next returns a message that is valid until the next call, or nil at the end. It waits out an open transaction.
func (c *Cursor) Next(ctx context.Context) (*Message, error) {
	for len(c.fetched) == 0 {
		if c.fetched = nil; c.unread.From >= c.unread.To {
			return nil, nil
		}
		if err := c.reader.ask(ctx, settling, "the topic "+c.unread.Topic, c.fetch); err != nil {
			return nil, fmt.Errorf("reading partition %d of %s: %w", c.unread.Partition, c.unread.Topic, err)
		}
	}
	r, m := c.fetched[0], &c.message
	c.fetched = c.fetched[1:]
	previous := m.Headers
	*m = Message{sink.Record{Topic: c.unread.Topic, Key: r.Key, Value: r.Value, Headers: previous[:0]}, c.unread.TopicID, c.unread.Partition, r.offset, r.sent}
	for i, h := range r.Headers {
		if i < len(previous) && previous[i].Key == string(h.Key) { // as it nearly always is, which spares a string
			m.Headers = append(m.Headers, sink.Header{Key: previous[i].Key, Value: h.Value})
		} else {
			m.Headers = append(m.Headers, sink.Header{Key: string(h.Key), Value: h.Value})
		}
	}
	return m, nil
}

func (c *Cursor) fetch(ctx context.Context) error {
	return retry(ctx, func() error {
		span := c.unread
		next, err := c.reader.conn.fetchCommitted(span.Topic, span.Partition, span.From, c.atOnce, func(r stored) {
			if r.offset >= span.From && r.offset < span.To { // a batch comes whole
				c.fetched = append(c.fetched, r)
			}
		})
		if err != nil {
			_ = c.reader.conn.client.RefreshMetadata(span.Topic) // the leader may have moved
			return err
		} else if next == span.From {
			return fmt.Errorf("a transaction is still open: %w", sarama.ErrConcurrentTransactions)
		}
		c.unread.From = next
		return nil
	})
}

// Read passes each the messages of a span.
func (r *Reader) Read(ctx context.Context, span Span, each func(*Message) error) error {
	for c := r.Open(span, 1); ; {
		m, err := c.Next(ctx)
		if m == nil {
			return err
		}
		if err := each(m); err != nil {
			return err
		}
	}
}
