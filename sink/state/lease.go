package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cdc/cdc/sink"
)

// LeaseTime is how long a lease outlasts its last renewal. Each commit of its holder is one.
const LeaseTime = 2 * sink.SparseHeartbeat

var renewal = fmt.Sprint("lease_until = {now} + ", LeaseTime.Microseconds(), ", report = ?")

// ErrLeaseLost means that another instance has taken the source.
var ErrLeaseLost = errors.New("another cdc has taken the source's lease")

// A Lease makes one instance the owner of a source. Only the term guards the checkpoint, so a wrong clock costs no event.
type Lease struct {
	db         *Database
	source, id string
	onLoss     func()
	report     atomic.Pointer[[]byte]
	renewed    atomic.Pointer[time.Time]
}

func (s *Store) leaseOf(source string) *Lease {
	lease, _ := s.leases.Load(source)
	held, _ := lease.(*Lease)
	return held
}

// TryLease returns nil if another instance has the source. It calls onLoss when it learns that one has taken it.
// The first time, it also takes a lease from a namesake, which is this instance before a crash.
func (s *Store) TryLease(ctx context.Context, source, instance string, onLoss func()) (*Lease, error) {
	l := &Lease{db: s.databases[source], source: source, id: rand.Text(), onLoss: onLoss}
	l.SetReport([]byte("{}"))
	namesake := ""
	if s.leaseOf(source) == nil {
		namesake = instance
	}
	// Only a free source is written to, so that a standby costs no more than a query.
	if held, err := s.Holding(ctx, source); err != nil || held != nil && held.Owner != namesake {
		return nil, err
	}
	if err := l.db.enrol(ctx, source); err != nil {
		return nil, err
	}
	report, renewed := l.beginRenewal()
	taken, err := l.db.exec(ctx, l.db.pool, "UPDATE cdc_state SET term = term + 1, owner = ?, lease = ?, "+renewal+" WHERE source = ? AND (lease_until < {now} OR owner = ?)",
		instance, l.id, report, source, namesake)
	if !taken {
		return nil, err
	}
	renewed()
	s.leases.Store(source, l)
	return l, nil
}

// SetReport has the next renewal store what the source is doing.
func (l *Lease) SetReport(report []byte) { l.report.Store(&report) }

// Age returns the time since the last renewal.
func (l *Lease) Age() time.Duration { return time.Since(*l.renewed.Load()) }

func (l *Lease) beginRenewal() (report []byte, done func()) {
	began := time.Now()
	return *l.report.Load(), func() { l.renewed.Store(&began) }
}

// Renew is for a source that is not committing.
func (l *Lease) Renew(ctx context.Context) error {
	report, renewed := l.beginRenewal()
	found, err := l.db.exec(ctx, l.db.pool, "UPDATE cdc_state SET "+renewal+" WHERE source = ? AND lease = ?", report, l.source, l.id)
	if found {
		renewed()
	} else if err == nil {
		l.onLoss()
		return ErrLeaseLost
	}
	return err
}

// Release lets another instance have the source at once.
func (l *Lease) Release(ctx context.Context) error {
	_, err := l.db.exec(ctx, l.db.pool, "UPDATE cdc_state SET lease = NULL, lease_until = 0 WHERE source = ? AND lease = ?", l.source, l.id)
	return err
}

// A Holding is a lease as others see it.
type Holding struct {
	Owner  string
	Report []byte
}

// Holding returns who has a source, or nil.
func (s *Store) Holding(ctx context.Context, source string) (held *Holding, err error) {
	if s.databases[source] == nil {
		return nil, nil
	}
	var h Holding
	err = s.databases[source].query(ctx, "SELECT owner, report FROM cdc_state WHERE source = ? AND lease_until >= {now}",
		[]any{source}, []any{&h.Owner, &h.Report}, func() { held = &h })
	return held, err
}
