package schema

import (
	"context"
	"strings"
	"sync"

	"github.com/cdc/cdc/sdk/event"
)

// Open returns the schemas in a folder, or at a registry's URL, for the options of sdk/outbox and
// sdk/consumer. With require, an event without a schema is invalid. Open is as stable as those packages.
func Open(location string, require bool) (event.Schemas, error) {
	if strings.Contains(location, "://") {
		registry, err := NewRegistry(location)
		if err != nil {
			return nil, err
		}
		return &shared{validator: NewValidator(context.Background(), registry, require)}, nil
	}
	folder := NewFolder(location)
	if err := Verify(context.Background(), folder); err != nil {
		return nil, err
	}
	return &shared{validator: NewValidator(context.Background(), folder, require)}, nil
}

// shared is a Validator for any number of goroutines.
type shared struct {
	mu        sync.Mutex
	validator *Validator
}

func (s *shared) Validate(ctx context.Context, e event.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.validator.ctx = ctx
	violation, err := s.validator.Validate([]byte(e.Type), []byte(e.SchemaVersion), func() []byte { return e.Payload })
	if violation != nil {
		return event.Invalid("%s", violation.Cause)
	}
	return err
}
