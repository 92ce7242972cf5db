package state

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink"
)

// commitInterval bounds the writes of a busy source to 100 a second.
const commitInterval = 10 * time.Millisecond

// A session owns a source, or its dead letters, for as long as a counter in its row stays at the session's term.
type session struct {
	*Store
	db              *Database
	source, counter string
	term            int64
	lease           *Lease // nil for a command
	committed       time.Time

	mu       sync.Mutex
	producer sink.Producer // nil until a topic is needed, so that a command can work while the broker is down
}

func (s *session) connect(ctx context.Context) (_ sink.Producer, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.producer == nil {
		producer, err := s.broker.Connect(ctx, s.source)
		if err != nil {
			return nil, err
		}
		s.producer = producer
	}
	return s.producer, nil
}

func (s *session) Prepare(ctx context.Context, topic string) (int, error) {
	if err := s.checkTopic(topic); err != nil {
		return 0, fmt.Errorf("%w: it %w", sink.ErrBadTopic, err)
	}
	producer, err := s.connect(ctx)
	if err != nil {
		return 0, err
	}
	return producer.Prepare(ctx, topic)
}

func (*session) MaxDeadSize() int { return maxDeadSize }

func (s *session) Begin(ctx context.Context) error {
	return wait.For(ctx, commitInterval-time.Since(s.committed))
}

func (s *session) Commit(ctx context.Context, batch *sink.Batch) error {
	if s.committed = time.Now(); len(batch.Records) > 0 {
		producer, err := s.connect(ctx)
		if err != nil {
			return err
		}
		if err := producer.Send(ctx, batch.Records); err != nil {
			return err
		}
	}
	if len(batch.Dead) == 0 {
		return s.advance(ctx, s.db.pool, batch.Checkpoint)
	}
	return s.db.transact(ctx, func(tx *sql.Tx) error {
		if err := s.advance(ctx, tx, batch.Checkpoint); err != nil {
			return err
		}
		return s.db.insertDead(ctx, tx, s.source, batch.Dead)
	})
}

// advance stores a checkpoint, if there is one, and renews the lease in the same write.
func (s *session) advance(ctx context.Context, on runner, checkpoint []byte) error {
	set, args, renewed := "format = format", []any{}, func() {}
	if checkpoint != nil {
		set, args = "checkpoint = ?", append(args, checkpoint)
	}
	if s.lease != nil {
		var report []byte
		report, renewed = s.lease.beginRenewal()
		set, args = set+", "+renewal, append(args, report)
	}
	found, err := s.db.exec(ctx, on, "UPDATE cdc_state SET "+set+" WHERE source = ? AND "+s.counter+" = ?", append(args, s.source, s.term)...)
	if found {
		if renewed(); checkpoint != nil {
			s.seen.Store(s.source, true)
		}
	} else if err == nil {
		return sink.ErrFenced
	}
	return err
}

func (s *session) Close() error {
	if s.producer == nil {
		return nil
	}
	return s.producer.Close()
}
