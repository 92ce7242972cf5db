package schema

import (
	"context"
	"time"

	"github.com/cdc/cdc/internal/problem"
)

// A Validator checks one source's events, and remembers the schemas that it has met. It is not safe for concurrent use.
type Validator struct {
	ctx     context.Context
	store   Store
	require bool
	known   map[string]*known // by event type
	size    int
}

// known is what a store had for an event type.
type known struct {
	schemas   []*Schema
	asked     time.Time
	byVersion map[string]*Schema // as events spell it; nil for none
}

const (
	// A missing schema is asked for again after a while, and sooner if its absence costs an event.
	askAgain         = 30 * time.Second
	askAgainIfNeeded = time.Second
	// maxKnown bounds the types and versions that are remembered, as both come from rows.
	maxKnown = 10_000
)

// NewValidator returns a validator that asks the store for as long as ctx lasts.
// With require, an event without a schema is invalid.
func NewValidator(ctx context.Context, store Store, require bool) *Validator {
	return &Validator{ctx: ctx, store: store, require: require, known: map[string]*known{}}
}

// Validate implements transform.Schemas.
func (v *Validator) Validate(eventType, version []byte, payload func() []byte) (violation *problem.Problem, err error) {
	s, err := v.find(eventType, version)
	switch {
	case err != nil || s == nil && !v.require:
		return nil, err
	case s == nil:
		return problem.New("%s has no schema for the event type %.100q in version %.30q", v.store, eventType, version).
			WithFix("add that schema, or set schemas.require to false"), nil
	}
	text := payload()
	if text == nil {
		return problem.New("the payload is not JSON, and its type has the schema %s", s).WithFix("write JSON there, or remove the schema"), nil
	}
	if err := s.Validate(text); err != nil {
		return problem.New("the payload breaks the schema %s %v", s, err).WithFix("correct what writes the event, or the schema"), nil
	}
	return nil, nil
}

func (v *Validator) find(eventType, version []byte) (*Schema, error) {
	patience := askAgain
	if v.require {
		patience = askAgainIfNeeded
	}
	k := v.known[string(eventType)]
	if k != nil {
		if s := v.pick(k, version); s != nil || time.Since(k.asked) < patience {
			return s, nil
		}
	}
	schemas, err := v.store.Schemas(v.ctx, string(eventType))
	if err != nil {
		return nil, err
	}
	k = &known{schemas, time.Now(), map[string]*Schema{}}
	v.known[string(eventType)] = k
	return v.pick(k, version), nil
}

func (v *Validator) pick(k *known, version []byte) *Schema {
	picked, seen := k.byVersion[string(version)]
	if seen {
		return picked
	}
	if v.size++; v.size > maxKnown {
		clear(v.known)
		v.size = 0
	}
	for _, s := range k.schemas {
		if canonical(s.Version) == canonical(string(version)) {
			picked = s
		}
	}
	k.byVersion[string(version)] = picked
	return picked
}
