// Package state makes a sink.Store of a broker that only takes messages. It keeps checkpoints,
// dead letters and leases in two SQL tables, and writes a checkpoint after its batch is acknowledged.
//
// Every write first updates the source's row, on the condition that the writer's term is still the
// current one. That fences a stale owner, and keeps dead letters in the order of their places.
package state

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink"
)

// A Store is safe for concurrent use.
type Store struct {
	broker    sink.Broker
	databases map[string]*Database
	own       map[string]*Database // the sources' own, if the state is elsewhere
	leases    sync.Map             // the last *Lease that this process has had of each source
	seen      sync.Map             // the sources that it has known to have a checkpoint
}

// New returns the store of some sources. Their state is in their own databases, unless shared is set.
func New(broker sink.Broker, own map[string]*Database, shared *Database) *Store {
	if shared == nil {
		return &Store{broker: broker, databases: own}
	}
	s := &Store{broker: broker, databases: map[string]*Database{}, own: own}
	for source := range own {
		s.databases[source] = shared
	}
	return s
}

// Check implements sink.Store.
func (s *Store) Check(ctx context.Context, source string, topics []string) error {
	errs := []error{s.databases[source].check(ctx), s.broker.Check(ctx, topics)}
	for _, topic := range topics {
		if err := s.checkTopic(topic); err != nil {
			errs = append(errs, problem.New("the topic %s %v", topic, err).WithFix("change the table's topic"))
		}
	}
	return errors.Join(errs...)
}

func (s *Store) checkTopic(topic string) error {
	if check := s.broker.Rules().CheckTopic; check != nil {
		return check(topic)
	}
	return nil
}

// Peek implements sink.Store.
func (s *Store) Peek(ctx context.Context, source string) ([]byte, error) {
	checkpoint, err := s.databases[source].peek(ctx, source)
	if checkpoint != nil {
		s.seen.Store(source, true)
	}
	if checkpoint != nil || err != nil {
		return checkpoint, err
	}
	if _, seen := s.seen.Load(source); seen {
		return nil, sink.ErrCheckpointLost
	}
	if s.own != nil {
		if left, _ := s.own[source].peek(ctx, source); left != nil { // cdc need not have the right to look there
			return nil, problem.New("the checkpoint of %s is in its own database, and not at state.url", source).
				WithFix("copy its rows of cdc_state and cdc_dead_letter there, or remove state")
		}
	}
	return nil, nil
}

func (d *Database) peek(ctx context.Context, source string) (checkpoint []byte, err error) {
	var format int
	err = d.query(ctx, "SELECT format, checkpoint FROM cdc_state WHERE source = ?", []any{source}, []any{&format, &checkpoint}, func() {})
	if format > Version {
		return nil, problem.New("the state of %s has the format %d, and this cdc knows %d", source, format, Version).WithFix("upgrade cdc")
	}
	return checkpoint, err
}

// Settle implements sink.Store. A database shows each commit at once.
func (*Store) Settle(context.Context, string) error { return nil }

// AwaitVacancy implements sink.Store. Whoever still has the lease was fenced by a command, which is over in a moment.
func (s *Store) AwaitVacancy(ctx context.Context, source string) error {
	if lease := s.leaseOf(source); lease != nil {
		if err := lease.Renew(ctx); err != nil {
			return err
		}
	}
	return wait.For(ctx, time.Second)
}

// Claim implements sink.Store. A process that has lost its lease cannot claim.
func (s *Store) Claim(ctx context.Context, source string) (sink.Session, []byte, error) {
	return s.claim(ctx, &session{Store: s, source: source, counter: "term", lease: s.leaseOf(source)})
}

// Redeliver implements sink.DeadLetters.
func (s *Store) Redeliver(ctx context.Context, source string) (sink.Session, error) {
	session, _, err := s.claim(ctx, &session{Store: s, source: source, counter: "redelivery"})
	return session, err
}

func (s *Store) claim(ctx context.Context, n *session) (_ sink.Session, checkpoint []byte, err error) {
	n.db = s.databases[n.source]
	if err := n.db.enrol(ctx, n.source); err != nil {
		return nil, nil, err
	}
	err = n.db.transact(ctx, func(tx *sql.Tx) error {
		if _, err := n.db.exec(ctx, tx, "UPDATE cdc_state SET "+n.counter+" = "+n.counter+" + 1 WHERE source = ?", n.source); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, sink.Timeout)
		defer cancel()
		var lease sql.NullString
		err := tx.QueryRowContext(ctx, n.db.spell("SELECT "+n.counter+", checkpoint, lease FROM cdc_state WHERE source = ?"), n.source).Scan(&n.term, &checkpoint, &lease)
		if err == nil && n.lease != nil && lease.String != n.lease.id {
			return sink.ErrFenced
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return n, checkpoint, nil
}
