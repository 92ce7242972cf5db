package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/problem"
)

// A Stream is a partition. One that is deleted and made again is another.
type Stream struct {
	Topic     string `json:"topic"`
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
}

// A Span is the offsets of a stream from From up to, and without, To.
type Span struct {
	Stream
	From, To int64
}

// A Reader reads what topics hold, and joins no group. After an error it can only be closed.
type Reader struct{ conn *conn }

// NewReader connects.
func (s *Store) NewReader(ctx context.Context) (*Reader, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &Reader{c}, nil
}

// Close closes the connections.
func (r *Reader) Close() { r.conn.close() }

func (r *Reader) ask(ctx context.Context, limit time.Duration, about string, op func(context.Context) error) error {
	err := r.conn.within(ctx, limit, op)
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) || errors.Is(err, sarama.ErrGroupAuthorizationFailed) {
		return problem.New("Kafka refused access to %s", about).WithFix("ask for the ACLs Read and DescribeConfigs on a topic, and Describe on a group")
	}
	return err
}

// Spans returns all that the wanted topics hold now, sorted.
func (r *Reader) Spans(ctx context.Context, wants func(topic string) bool) (spans []Span, err error) {
	var topics []*sarama.TopicMetadata
	err = r.ask(ctx, patience, "the topics", func(ctx context.Context) error {
		return retry(ctx, func() (err error) { topics, err = r.conn.listTopics(); return err })
	})
	for _, t := range topics {
		if t.IsInternal || !wants(t.Name) {
			continue
		}
		for _, p := range t.Partitions {
			span := Span{Stream: Stream{t.Name, t.Uuid.String(), p.ID}}
			err := r.ask(ctx, patience, "the topic "+t.Name, func(ctx context.Context) (err error) {
				if span.From, err = r.conn.offsetOf(ctx, t.Name, p.ID, sarama.OffsetOldest); err == nil {
					span.To, err = r.conn.offsetOf(ctx, t.Name, p.ID, sarama.OffsetNewest)
				}
				return err
			})
			if spans = append(spans, span); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(spans, func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return spans, err
}

func (c *conn) listTopics() ([]*sarama.TopicMetadata, error) {
	broker := c.client.LeastLoadedBroker()
	if broker == nil {
		return nil, cmp.Or(c.refreshBrokers(), sarama.ErrOutOfBrokers)
	}
	response, err := broker.GetMetadata(&sarama.MetadataRequest{Version: 10}) // the first with topic ids
	if err != nil {
		_ = broker.Close()
		_ = c.refreshBrokers() // which drops a broker that is gone
		return nil, err
	}
	return response.Topics, nil
}

// Since returns the part of a span from its first record that was sent at a time or later.
func (r *Reader) Since(ctx context.Context, span Span, t time.Time) (Span, error) {
	err := r.ask(ctx, patience, "the topic "+span.Topic, func(ctx context.Context) error {
		offset, err := r.conn.offsetOf(ctx, span.Topic, span.Partition, max(t.UnixMilli(), 0))
		if offset < 0 {
			offset = span.To
		}
		span.From = min(max(span.From, offset), span.To)
		return err
	})
	return span, err
}

// Retention is what a topic forgets.
type Retention struct {
	Time      time.Duration // 0 for ever
	BySize    bool          // whether it may forget sooner than that
	Compacted bool
}

// Horizon returns a time after which the topic has forgotten nothing, if age alone decides that.
// It says more than the records can: a quiet partition may have none.
func (r Retention) Horizon() (_ time.Time, known bool) {
	return time.Now().Add(-r.Time), r.Time > 0 && !r.BySize
}

// Retention returns a topic's.
func (r *Reader) Retention(ctx context.Context, topic string) (retention Retention, err error) {
	err = r.ask(ctx, patience, "the topic "+topic, func(ctx context.Context) error {
		info, err := r.conn.describe(ctx, topic)
		if info == nil {
			return err
		}
		policy := info.settings["cleanup.policy"]
		const century = 100 * 365 * 24 * time.Hour
		if ms, _ := strconv.ParseInt(info.settings["retention.ms"], 10, 64); ms > 0 && ms < century.Milliseconds() && strings.Contains(policy, "delete") {
			retention.Time = time.Duration(ms) * time.Millisecond
		}
		retention.BySize = info.settings["retention.bytes"] != "-1"
		retention.Compacted = strings.Contains(policy, "compact")
		return nil
	})
	return retention, err
}

// MaxSize returns the greatest Record.Size that a topic takes, or 0 if it does not exist.
func (r *Reader) MaxSize(ctx context.Context, topic string) (size int, err error) {
	err = r.ask(ctx, patience, "the topic "+topic, func(ctx context.Context) error {
		info, err := r.conn.describe(ctx, topic)
		if info != nil {
			size, err = info.maxBatchSize()
		}
		return err
	})
	return size, err
}

// A Commit is how far a consumer group has come in a partition.
type Commit struct {
	Offset   int64
	Metadata string
}

// Commits returns a group's, by topic and partition. A group that Kafka does not know has none.
func (r *Reader) Commits(ctx context.Context, group string) (commits map[string]map[int32]Commit, err error) {
	commits = map[string]map[int32]Commit{}
	err = r.ask(ctx, patience, "the group "+group, func(ctx context.Context) error {
		return (&coordinator{conn: r.conn, kind: sarama.CoordinatorGroup, id: group}).call(ctx, func(broker *sarama.Broker) error {
			response, err := broker.FetchOffset(&sarama.OffsetFetchRequest{Version: 5, ConsumerGroup: group}) // of every topic
			if err != nil || response.Err == sarama.ErrGroupIDNotFound {
				return err
			}
			for topic, partitions := range response.Blocks {
				commits[topic] = map[int32]Commit{}
				for id, block := range partitions {
					commits[topic][id] = Commit{block.Offset, block.Metadata}
				}
			}
			return errorOf(response.Err)
		})
	})
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of %s: %w", group, err)
	}
	return commits, nil
}

// PartitionOf returns the partition that a key goes to.
func PartitionOf(key []byte, partitions int) int32 {
	id, _ := sarama.NewMurmur2Partitioner("").Partition(&sarama.ProducerMessage{Key: sarama.ByteEncoder(key)}, int32(partitions)) // encoding bytes cannot fail
	return id
}
