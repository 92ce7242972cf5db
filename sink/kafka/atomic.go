package kafka

import (
	"context"
	"slices"
	"time"
)

// A dead writer's open transaction holds up every read_committed consumer until
// it times out, so the timeout is short, except for a batch with a huge row.
const (
	hugeBatch        = 16 << 20
	hugeBatchTimeout = 2 * time.Minute
)

// Begin opens a transaction, which has to wait until the last has closed. Rows
// that arrive meanwhile can still join, and if it has guessed their partitions,
// they need no further request.
func (s *session) Begin(ctx context.Context) error {
	if s.coordinator == nil || s.timeout != patience {
		return nil
	}
	return explain(s.source, s.conn.within(ctx, patience, func(ctx context.Context) error {
		return s.include(ctx, append(slices.Clip(s.likely), s.checkpoints.partitions[0]))
	}))
}

func (s *session) commitAtomically(ctx context.Context, partitions []*partition, last *partition, timeout time.Duration) error {
	if timeout != s.timeout {
		if err := s.changeTimeout(ctx, timeout); err != nil {
			return err
		}
	}
	s.guess(partitions)
	partitions = append(partitions, last)
	if err := s.include(ctx, partitions); err != nil {
		return err
	}
	if err := s.producer.flush(ctx, partitions); err != nil {
		return err
	}
	return s.end(ctx, true)
}

// guess notes the partitions that two batches in a row have used. A wrong guess
// costs the broker a marker, which the next transaction has to wait for.
func (s *session) guess(used []*partition) {
	s.batches++
	s.likely = s.likely[:0]
	for _, p := range used {
		if p.lastBatch == s.batches-1 {
			s.likely = append(s.likely, p)
		}
		p.lastBatch = s.batches
	}
}

// include adds partitions to the transaction, which it opens if need be.
func (s *session) include(ctx context.Context, partitions []*partition) error {
	missing := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return slices.Contains(s.included, p) })
	if len(missing) == 0 {
		return nil
	}
	if err := s.coordinator.include(ctx, s.producer, missing); err != nil {
		return err
	}
	s.included = append(s.included, missing...)
	return nil
}

func (s *session) end(ctx context.Context, commit bool) error {
	s.included = s.included[:0] // whatever the answer, it must not be ended again
	return s.coordinator.end(ctx, s.producer, commit)
}

func (s *session) changeTimeout(ctx context.Context, timeout time.Duration) error {
	if len(s.included) > 0 {
		if err := s.end(ctx, false); err != nil { // Begin's, which is still empty
			return err
		}
	}
	if err := s.coordinator.open(ctx, s.producer, timeout); err != nil {
		return err
	}
	s.timeout = timeout
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.topics {
		for _, part := range t.partitions {
			part.sequence = 0 // the epoch is new
		}
	}
	return nil
}
