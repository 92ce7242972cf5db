package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	"go.opentelemetry.io/otel/propagation"

	"github.com/cdc/cdc/sdk/event"
)

// Type subscribes a handler to the events of any of the types.
func Type(types ...string) event.Subscription { return event.Subscription{Types: types} }

// Tag subscribes a handler to the events with any of the tags.
func Tag(tags ...string) event.Subscription { return event.Subscription{Tags: tags} }

// Handle adds a handler whose writes in tx take effect exactly once. It must neither commit nor
// roll back, and may be called again after a rollback, so it should do nothing but through tx.
//
// The payload is decoded into a P, and an event for which that fails is a dead letter. All the
// handlers that subscribe to an event share its transaction, in the order in which they were added.
// So may the next few events of the same key.
func Handle[Tx, P any](c *Consumer[Tx], s event.Subscription, handle func(ctx context.Context, tx Tx, e event.Event, payload P) error) {
	c.handlers = append(c.handlers, newHandler(s, false, handle))
}

// HandleOutside adds a handler that calls other services, and so holds no transaction open. The event is
// recorded once it has returned, so after a crash it may be called again: give the other side e.ID to tell a repeat by.
func HandleOutside[Tx, P any](c *Consumer[Tx], s event.Subscription, handle func(ctx context.Context, e event.Event, payload P) error) {
	c.handlers = append(c.handlers, newHandler(s, true, func(ctx context.Context, _ Tx, e event.Event, payload P) error {
		return handle(ctx, e, payload)
	}))
}

// Permanent marks a handler's error as one that no retry will cure, so that the event is a dead letter at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool {
	_, is := errors.AsType[permanent](err)
	return is
}

type handler[Tx any] struct {
	event.Subscription
	outside bool
	// bind decodes an event's payload.
	bind func(event.Event) (call[Tx], error)
}

// A call is a handler with its event.
type call[Tx any] func(context.Context, Tx) error

func newHandler[Tx, P any](s event.Subscription, outside bool, handle func(context.Context, Tx, event.Event, P) error) handler[Tx] {
	return handler[Tx]{s, outside, func(e event.Event) (call[Tx], error) {
		var payload P
		if err := recovered(func() error { return json.Unmarshal(e.Payload, &payload) }); err != nil {
			return nil, event.Invalid("its payload is no %T: %w", payload, err)
		}
		return func(ctx context.Context, tx Tx) error {
			ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": e.Traceparent})
			return recovered(func() error { return handle(ctx, tx, e, payload) })
		}, nil
	}}
}

// recovered makes a panic a failure like any other.
func recovered(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return do()
}
