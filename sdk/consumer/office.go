package consumer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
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
	client   sarama.Client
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
	o := &office{client: client, group: group, retain: retain}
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

// holdsOlder reports whether any of some topics has a record that was sent before a time.
func (o *office) holdsOlder(topics []string, t time.Time) (bool, error) {
	present, _, err := o.sort(topics)
	for _, topic := range present {
		partitions, err := o.client.Partitions(topic)
		if err != nil {
			return false, err
		}
		for _, partition := range partitions {
			if holds, err := o.beginsBefore(topic, partition, t); holds || err != nil {
				return holds, err
			}
		}
	}
	return false, err
}

func (o *office) beginsBefore(topic string, partition int32, t time.Time) (bool, error) {
	oldest, err := o.client.GetOffset(topic, partition, sarama.OffsetOldest)
	if err != nil {
		return false, err
	}
	since, err := o.client.GetOffset(topic, partition, t.UnixMilli())
	if err == nil && since < 0 { // no record is that recent
		since, err = o.client.GetOffset(topic, partition, sarama.OffsetNewest)
	}
	return oldest < since, err
}

// bounds returns the group's offset in a partition, or -1, and that of the oldest record.
func (o *office) bounds(topic string, partition int32) (committed, oldest int64, err error) {
	offsets, err := o.admin.ListConsumerGroupOffsets(o.group, map[string][]int32{topic: {partition}})
	if err != nil {
		return 0, 0, err
	}
	committed = -1
	if block := offsets.GetBlock(topic, partition); block != nil {
		committed = block.Offset
	}
	oldest, err = o.client.GetOffset(topic, partition, sarama.OffsetOldest)
	return committed, oldest, err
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
