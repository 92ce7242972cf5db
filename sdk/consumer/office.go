package consumer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sdk/event"
)

// DeadLetterTopic returns the topic of a group's dead letters. It has one partition, and keeps them until they are settled.
func DeadLetterTopic(group string) string { return group + event.DeadLetterSuffix }

// RetryTopic returns the topic through which `cdc dlq retry` gives a dead letter back to its group, and to no other.
func RetryTopic(group string) string { return group + event.RetrySuffix }

var errCannotCreate = errors.New("consumer: Kafka does not let the group create a topic")

// An office does all but the fetching, on a client of its own: a long fetch would hold up a shared connection.
type office struct {
	admin    sarama.ClusterAdmin
	producer sarama.SyncProducer
	group    string
	retain   time.Duration // for how long the group knows a repeat
}

func openOffice(brokers []string, config *sarama.Config, group string, retain time.Duration) (*office, error) {
	client, err := sarama.NewClient(brokers, config)
	if err != nil {
		return nil, err
	}
	o := &office{group: group, retain: retain}
	// This also learns of the brokers.
	if err := client.RefreshMetadata(DeadLetterTopic(group)); err != nil && !errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil, errors.Join(err, client.Close())
	}
	if o.admin, err = sarama.NewClusterAdminFromClient(client); err == nil {
		err = o.createTopics()
	}
	if err == nil {
		o.producer, err = sarama.NewSyncProducerFromClient(client)
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return o, nil
}

func (o *office) close() {
	_ = o.producer.Close() // every send has had its answer
	_ = o.admin.Close()    // and with it the client
}

// sort tells the topics that exist from those that do not.
func (o *office) sort(topics []string) (present, missing []string, err error) {
	described, err := o.admin.DescribeTopics(topics)
	for _, t := range described {
		switch t.Err {
		case sarama.ErrNoError:
			present = append(present, t.Name)
		case sarama.ErrUnknownTopicOrPartition:
			missing = append(missing, t.Name)
		default:
			return nil, nil, fmt.Errorf("the topic %s: %w", t.Name, t.Err)
		}
	}
	return present, missing, err
}

// awaitAny calls found once one of the topics exists.
func (o *office) awaitAny(ctx context.Context, topics []string, found func()) {
	for sleep(ctx, outagePause) {
		if present, _, _ := o.sort(topics); len(present) > 0 {
			found()
		}
	}
}

func (o *office) createTopics() error {
	_, missing, err := o.sort([]string{DeadLetterTopic(o.group), RetryTopic(o.group)})
	for i := 0; i < len(missing) && err == nil; i++ {
		err = o.create(missing[i])
	}
	return err
}

func (o *office) create(topic string) error {
	// The limit leaves room for the reason beside an event that just fits its own topic.
	settings := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"), "max.message.bytes": new("8388608")}
	if topic == RetryTopic(o.group) { // read again by a group that has lost its offsets, an older retry would have its effect twice
		settings["retention.ms"] = new(fmt.Sprint(max(o.retain/2, time.Minute).Milliseconds()))
	}
	var err error = sarama.ErrInvalidReplicationFactor
	for replicas := 3; replicas > 0 && errors.Is(err, sarama.ErrInvalidReplicationFactor); replicas-- {
		settings["min.insync.replicas"] = new(strconv.Itoa(max(1, replicas-1)))
		err = o.admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: int16(replicas), ConfigEntries: settings}, false)
	}
	switch code, _ := errors.AsType[sarama.KError](err); code {
	case sarama.ErrTopicAlreadyExists:
		return nil
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrClusterAuthorizationFailed, sarama.ErrPolicyViolation, sarama.ErrInvalidConfig, sarama.ErrInvalidTopic:
		return fmt.Errorf("%w (%s): run kafka-topics.sh --create --topic %s --partitions 1 --config retention.ms=%s --config max.message.bytes=8388608",
			errCannotCreate, err.Error(), topic, *settings["retention.ms"])
	}
	return err
}

// A letter is all of a record that a dead letter needs.
type letter struct {
	id, topic  string
	partition  int32
	offset     int64
	key, value []byte
	headers    []sarama.RecordHeader
}

func newLetter(m *sarama.ConsumerMessage, id string) *letter {
	l := &letter{id: id, topic: m.Topic, partition: m.Partition, offset: m.Offset, key: bytes.Clone(m.Key), value: bytes.Clone(m.Value)}
	for _, h := range m.Headers {
		l.headers = append(l.headers, sarama.RecordHeader{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)})
	}
	return l
}

func (o *office) bury(l *letter, reason error) error {
	header := func(name, format string, args ...any) sarama.RecordHeader {
		return sarama.RecordHeader{Key: []byte(name), Value: []byte(strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"))}
	}
	message := &sarama.ProducerMessage{Topic: DeadLetterTopic(o.group), Key: sarama.ByteEncoder(l.key), Value: sarama.ByteEncoder(l.value)}
	message.Headers = append([]sarama.RecordHeader{
		header(event.DeadLetterHeader, "1"), header(event.DeadIDHeader, "%.255s", l.id), header(event.DeadReasonHeader, "%.4000v", reason),
		header(event.DeadPositionHeader, "%s/%d/%d", l.topic, l.partition, l.offset),
	}, l.headers...)
	_, _, err := o.producer.SendMessage(message)
	if errors.Is(err, sarama.ErrMessageSizeTooLarge) {
		return fmt.Errorf("%w: raise the max.message.bytes of %s", err, message.Topic)
	}
	return err
}
