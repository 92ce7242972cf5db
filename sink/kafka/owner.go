package kafka

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink"
)

// settling is how long an open transaction can last: it times out after patience, and the broker looks for such every 10 s.
const settling = 3 * patience

// Settle implements sink.Store. A commit is acknowledged before readers can see
// it, and when a broker fails in between, long before.
func (s *Store) Settle(ctx context.Context, source string) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	err = c.within(ctx, settling, func(ctx context.Context) error {
		info, err := c.describe(ctx, checkpointTopic(source))
		if info == nil {
			return err
		}
		end, err := c.offsetOf(ctx, info.name, 0, sarama.OffsetNewest)
		if err == nil {
			_, err = c.readCheckpoint(ctx, info.name, end-1)
		}
		return err
	})
	if errors.Is(err, sink.ErrCheckpointLost) {
		return nil // which is for Peek to say
	}
	return explain(source, err)
}

// AwaitVacancy implements sink.Store.
func (s *Store) AwaitVacancy(ctx context.Context, source string) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	silence := sink.Heartbeat + time.Second + rand.N(2*time.Second) // so that two who wait do not claim together
	var last int64
	for moved := time.Now(); time.Since(moved) < silence; {
		var end int64
		err := c.within(ctx, patience, func(ctx context.Context) (err error) {
			end, err = c.offsetOf(ctx, checkpointTopic(source), 0, sarama.OffsetNewest)
			return err
		})
		if err != nil {
			return err
		}
		if end != last {
			last, moved = end, time.Now()
		}
		if err := wait.For(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// offsetOf returns the oldest or the newest offset of a partition, or the first at a time in milliseconds.
func (c *conn) offsetOf(ctx context.Context, topic string, partition int32, which int64) (offset int64, err error) {
	err = retry(ctx, func() (err error) {
		if offset, err = c.client.GetOffset(topic, partition, which); err != nil {
			_ = c.client.RefreshMetadata(topic) // the leader may have moved
		}
		return err
	})
	return offset, err
}

// checkUnclaimed fails if someone has claimed the source between two offsets of
// its checkpoint topic. What else may lie there is a displaced session's last checkpoint.
func (c *conn) checkUnclaimed(topic string, from, to int64) error {
	claimed := false
	settled, err := c.readCommitted(topic, from, to, func(r stored) {
		claimed = claimed || string(r.Key) == claimKey
	})
	if err == nil && (claimed || settled < to || to < from) {
		return sink.ErrFenced
	}
	return err
}
