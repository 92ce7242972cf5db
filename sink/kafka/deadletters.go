package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink"
)

var _ sink.DeadLetters = (*Store)(nil)

// ReadDead implements sink.DeadLetters.
func (s *Store) ReadDead(ctx context.Context, source string, each func(place int64, r *sink.Record) error) error {
	r, err := s.NewReader(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	span := Span{Stream: Stream{Topic: sink.DeadLetterTopic(source)}}
	err = r.ask(ctx, patience, "the topic "+span.Topic, func(ctx context.Context) error {
		info, err := r.conn.describe(ctx, span.Topic)
		if info == nil {
			return err
		}
		if span.From, err = r.conn.offsetOf(ctx, span.Topic, 0, sarama.OffsetOldest); err == nil {
			span.To, err = r.conn.offsetOf(ctx, span.Topic, 0, sarama.OffsetNewest)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.Read(ctx, span, func(m *Message) error { return each(m.Offset, new(m.Clone())) })
}

// TrimDead implements sink.DeadLetters. Without the Delete ACL it leaves the records where they are.
func (s *Store) TrimDead(ctx context.Context, source string, before int64) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	err = c.within(ctx, patience, func(context.Context) error {
		return c.admin.DeleteRecords(sink.DeadLetterTopic(source), map[int32]int64{0: before})
	})
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return nil
	}
	return err
}

// Redeliver implements sink.DeadLetters.
func (s *Store) Redeliver(ctx context.Context, source string) (sink.Session, error) {
	opened, err := s.open(ctx, source, redeliveryID(source), func(ctx context.Context, s *session) error {
		return s.register(ctx, isSource(source), true)
	})
	if err != nil {
		return nil, err
	}
	return redelivery{opened}, nil
}

// A redelivery is a session without a checkpoint. Its dead letters take that place: they are written last.
type redelivery struct{ *session }

func (redelivery) Begin(context.Context) error { return nil }

func (r redelivery) Commit(ctx context.Context, batch *sink.Batch) error {
	return r.commit(ctx, batch, r.deadLetters.partitions[0])
}

// ConsumerGroups returns the groups that have a topic of dead letters, each with the topics that it is known to read.
func (s *Store) ConsumerGroups(ctx context.Context) (map[string][]string, error) {
	r, err := s.NewReader(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	groups := map[string][]string{}
	_, err = r.Spans(ctx, func(topic string) bool {
		if group, is := strings.CutSuffix(topic, event.DeadLetterSuffix); is {
			groups[group] = nil
		}
		return false
	})
	for group := range groups {
		commits, err := r.Commits(ctx, group)
		if groups[group] = slices.Collect(maps.Keys(commits)); err != nil && !problem.Lasting(err) { // one that is closed to us is not ours
			return nil, err
		}
	}
	return groups, err
}
