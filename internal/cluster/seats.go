package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink/kafka"
)

// seats is what the sources and the member's loop share. It implements relay.Cluster.
type seats struct {
	wait.Monitor
	bySource map[string]*seat
	// confirmed is when the last request was sent that showed this instance to be a member.
	// For a session's timeout from then on, no other can have been given its sources.
	confirmed time.Time
	evicted   bool  // and so not to be confirmed before its sources have stopped
	refusal   error // why it cannot join, if that will not pass by itself
	due       bool  // whether there is a reason to join again
}

// A seat is a source that this instance has offered to run.
type seat struct {
	decided  bool // whether a rebalance has taken the offer into account
	assigned bool
	revoke   context.CancelFunc // set while it is being run
}

func (s *seat) leaving() bool { return !s.assigned && s.revoke != nil }

func newSeats() *seats { return &seats{bySource: map[string]*seat{}} }

// Take implements relay.Cluster.
func (s *seats) Take(ctx context.Context, source string, standBy func()) (held context.Context, release func(), err error) {
	var mine *seat
	s.Update(func() {
		if s.bySource[source] == nil {
			s.bySource[source], s.due = &seat{}, true
		}
		mine = s.bySource[source]
	})
	var refusal error
	taken := func() bool {
		if refusal = s.refusal; mine.assigned {
			held, mine.revoke = context.WithCancel(ctx)
		}
		return held != nil || refusal != nil
	}
	err = s.Await(ctx, func() bool { return taken() || mine.decided })
	if err == nil && held == nil && refusal == nil {
		standBy()
		err = s.Await(ctx, taken)
	}
	if held == nil {
		return nil, nil, errors.Join(err, refusal)
	}
	return held, func() {
		s.Update(func() {
			mine.revoke()
			// Its next owner is waiting to hear of that. But with only some let go of, the next plan might move others.
			mine.revoke, s.due = nil, s.due || !mine.assigned && !s.any(func(other *seat) bool { return other != mine && other.leaving() })
		})
	}, nil
}

// Confirm implements relay.Cluster.
func (s *seats) Confirm(ctx context.Context) error {
	current := func() bool { return time.Since(s.confirmed) < kafka.SessionTimeout }
	if s.Holds(current) {
		return nil
	}
	patient, cancel := context.WithTimeout(ctx, kafka.SessionTimeout)
	defer cancel()
	if s.Await(patient, func() bool { return current() || s.evicted }) != nil || !s.Holds(current) {
		return problem.Passing("this instance cannot tell whether the source is still its own, as the group's coordinator does not answer").
			WithFix("look at the brokers' health and the network to them")
	}
	return nil
}

// offer returns what to join with.
func (s *seats) offer() (offer kafka.Offer) {
	s.Update(func() {
		offer.Sources, s.due = slices.Sorted(maps.Keys(s.bySource)), false
		for _, source := range offer.Sources {
			if seat := s.bySource[source]; seat.assigned || seat.revoke != nil {
				offer.Owned = append(offer.Owned, source)
			}
		}
	})
	return offer
}

// settle takes the outcome of an offer.
func (s *seats) settle(offer kafka.Offer, assigned []string, sent time.Time) {
	s.Update(func() {
		s.confirmed, s.evicted, s.refusal = sent, false, nil
		for _, source := range offer.Sources {
			seat := s.bySource[source]
			seat.decided, seat.assigned = true, slices.Contains(assigned, source)
			switch {
			case seat.assigned:
			case seat.revoke != nil:
				seat.revoke()
			case slices.Contains(offer.Owned, source):
				s.due = true // it has been let go of already
			}
		}
	})
}

// forfeit gives up every source, as others may have them by now. It returns once none is running.
func (s *seats) forfeit(ctx context.Context) error {
	s.Update(func() {
		s.confirmed, s.evicted, s.due = time.Time{}, true, true
		for _, seat := range s.bySource {
			if seat.assigned = false; seat.revoke != nil {
				seat.revoke()
			}
		}
	})
	return s.Await(ctx, func() bool { return !s.any((*seat).leaving) })
}

func (s *seats) any(is func(*seat) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.bySource)), is)
}
