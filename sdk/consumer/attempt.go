package consumer

import (
	"context"
	"errors"
	"slices"

	"github.com/cdc/cdc/sdk/event"
)

// An outage is a failure for which no event is to blame.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

func asOutage(err error) error {
	if err == nil {
		return nil
	}
	return outage{err}
}

// isOutage looks only at err itself: what a handler returns may wrap anything.
func isOutage(err error) bool {
	_, is := err.(outage) //nolint:errorlint // see above
	return is
}

// A severed is a handler's failure that has left its connection unusable. Either may have caused the other.
type severed struct{ error }

func (s severed) Unwrap() error { return s.error }

// errMixed means that some events of a batch were processed before.
var errMixed = errors.New("the batch has repeats")

func (c *Consumer[Tx]) wants(e event.Event) bool {
	return slices.ContainsFunc(c.handlers, func(h handler[Tx]) bool { return h.Includes(e.Type, e.Tags) })
}

func (c *Consumer[Tx]) callsOutside(e event.Event) bool {
	return slices.ContainsFunc(c.handlers, func(h handler[Tx]) bool { return h.outside && h.Includes(e.Type, e.Tags) })
}

// attempt handles events of one key, all or none. If any has a handler outside, it is the only one.
func (c *Consumer[Tx]) attempt(ctx context.Context, events []event.Event) error {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	inside, outside, err := c.bind(ctx, events)
	if err != nil {
		return err
	}
	if len(outside) > 0 {
		if done, err := c.table.has(ctx, events[0]); done || err != nil {
			return asOutage(err)
		}
		var none Tx
		if err := callAll(ctx, none, outside); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil && len(inside) > 0 { // or it would pass for an outage, and be called for ever
			return err
		}
		if len(inside) == 0 { // what is done deserves its record, however long it took
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
			defer cancel()
		}
	}
	return c.transact(ctx, events, inside)
}

// bind validates the events before any handler sees one.
func (c *Consumer[Tx]) bind(ctx context.Context, events []event.Event) (inside, outside []call[Tx], err error) {
	for _, e := range events {
		if c.opts.Schemas != nil {
			if err := c.opts.Schemas.Validate(ctx, e); errors.Is(err, event.ErrInvalid) {
				return nil, nil, permanent{err}
			} else if err != nil {
				return nil, nil, outage{err}
			}
		}
		for _, h := range c.handlers {
			if !h.Includes(e.Type, e.Tags) {
				continue
			}
			switch bound, err := h.bind(e); {
			case err != nil:
				return nil, nil, permanent{err}
			case h.outside:
				outside = append(outside, bound)
			default:
				inside = append(inside, bound)
			}
		}
	}
	return inside, outside, nil
}

func (c *Consumer[Tx]) transact(ctx context.Context, events []event.Event, calls []call[Tx]) error {
	tx, fresh, err := c.table.claim(ctx, events)
	if err != nil {
		return outage{err}
	}
	if fresh < len(events) {
		if _ = tx.rollback(); fresh > 0 { // failing, it has the same effect
			return errMixed
		}
		return nil
	}
	if err := callAll(ctx, tx.own, calls); err != nil {
		if tx.rollback() != nil && ctx.Err() == nil {
			return severed{err}
		}
		return err
	}
	if err := tx.commit(); err != nil && ctx.Err() == nil {
		return severed{err}
	} else if err != nil {
		return err
	}
	return nil
}

func callAll[Tx any](ctx context.Context, tx Tx, calls []call[Tx]) error {
	for _, call := range calls {
		if err := call(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}
