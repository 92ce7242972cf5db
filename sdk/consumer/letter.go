package consumer

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sdk/event"
)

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
