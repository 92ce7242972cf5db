// Package kafka is the sink for Apache Kafka. It keeps each source's checkpoint
// in a compacted topic, and by default writes it in one transaction with the
// records that lead up to it.
package kafka

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sink"
)

// A Store is a Kafka cluster. It holds no connection between calls.
type Store struct {
	opts   Options
	tokens *tokens
}

var _ sink.Store = (*Store)(nil)

// New returns the store that opts describes.
func New(opts Options) *Store { return &Store{opts, &tokens{SASLOptions: opts.SASL}} }

// Check implements sink.Store.
func (s *Store) Check(ctx context.Context, source string, topics []string) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()

	specs := []topicSpec{checkpointSpec(source), deadLetterSpec(source)}
	for _, topic := range topics {
		specs = append(specs, c.eventSpec(topic))
	}
	var errs []error
	for _, spec := range specs {
		err := c.within(ctx, patience, func(ctx context.Context) error {
			_, err := c.ensure(ctx, spec, true)
			return err
		})
		if errs = append(errs, explain(source, err)); c.spent() {
			return errors.Join(errs...)
		}
	}
	if s.opts.Delivery == ExactlyOnce {
		err := c.within(ctx, patience, func(ctx context.Context) error {
			return retry(ctx, (&coordinator{conn: c, kind: sarama.CoordinatorTransaction, id: transactionalID(source)}).find)
		})
		errs = append(errs, explain(source, err))
	}
	return errors.Join(errs...)
}

// Peek implements sink.Store.
func (s *Store) Peek(ctx context.Context, source string) (checkpoint []byte, err error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()

	err = c.within(ctx, patience, func(ctx context.Context) error {
		// A claim creates these in the other order, so one under way cannot look like a loss.
		var deadLetters *topicInfo
		if isSource(source) {
			if deadLetters, err = c.describe(ctx, sink.DeadLetterTopic(source)); err != nil {
				return err
			}
		}
		checkpoints, err := c.describe(ctx, checkpointTopic(source))
		switch {
		case err != nil:
		case checkpoints != nil:
			checkpoint, err = c.readCheckpoint(ctx, checkpoints.name, -1)
		case deadLetters != nil && deadLetters.settings["retention.ms"] == "-1":
			err = sink.ErrCheckpointLost // cdc made that topic, and not a consumer by subscribing
		}
		return err
	})
	return checkpoint, explain(source, err)
}

// Claim implements sink.Store.
func (s *Store) Claim(ctx context.Context, source string) (_ sink.Session, checkpoint []byte, err error) {
	claimed, err := s.open(ctx, source, transactionalID(source), func(ctx context.Context, s *session) (err error) {
		if checkpoint, err = s.claim(ctx); errors.Is(err, sink.ErrCheckpointLost) {
			return nil // which is for Peek to say
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return claimed, checkpoint, nil
}

// open returns a session under a transactional id, once start has made it ready.
func (s *Store) open(ctx context.Context, source, id string, start func(context.Context, *session) error) (*session, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	opened := &session{
		source: source, conn: c,
		producer:    &producer{conn: c, id: noProducer, epoch: noProducer},
		topics:      map[string]*topic{},
		partitioner: sarama.NewMurmur2Partitioner(""),
	}
	if s.opts.Delivery == ExactlyOnce {
		opened.coordinator = &coordinator{conn: c, kind: sarama.CoordinatorTransaction, id: id}
	}
	// Twice the usual time, as a dead owner's transaction may have to time out first.
	if err := c.within(ctx, 2*patience, func(ctx context.Context) error { return start(ctx, opened) }); err != nil {
		c.close()
		return nil, explain(source, err)
	}
	return opened, nil
}
