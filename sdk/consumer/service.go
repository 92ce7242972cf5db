package consumer

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/time/rate"

	"github.com/cdc/cdc/sdk/event"
)

// A Service is any [Consumer], whatever the type of its transactions.
type Service interface {
	options() Options
	subscription() string
	// open returns once the table is there.
	open(context.Context) error
	startPruning(context.Context, holdsOlder) (stop func())
	startPool(context.Context) *pool
	// accept returns nil for an event that no handler wants. Its error, if any, is what is wrong with the event.
	accept(event.Event, error) *delivery
}

func (c *Consumer[Tx]) options() Options { return c.opts }

// subscription is stored with each offset. From it `cdc reconcile` knows which events the group was to handle.
func (c *Consumer[Tx]) subscription() string {
	var all event.Subscription
	for _, h := range c.handlers {
		all.Types, all.Tags = append(all.Types, h.Types...), append(all.Tags, h.Tags...)
	}
	const most = 4096 // bytes that a broker takes by default
	if text, _ := json.Marshal(all); len(text) <= most {
		return string(text)
	}
	return ""
}

func (c *Consumer[Tx]) open(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	for warn := c.warner(); ; {
		err := c.table.prepare(ctx)
		if !isOutage(err) {
			return err
		}
		if warn("waiting for the database", err); !sleep(ctx, outagePause) {
			return ctx.Err()
		}
	}
}

func (c *Consumer[Tx]) startPool(ctx context.Context) *pool {
	warn := c.warner()
	return startPool(ctx, c.opts.Workers, func(ctx context.Context, batch []*delivery) (int, time.Duration) { return c.advance(ctx, batch, warn) })
}

func (c *Consumer[Tx]) accept(e event.Event, invalid error) *delivery {
	if !c.wants(e) && (invalid == nil || e.Type != "") { // without a type, it may have been meant for anyone
		return nil
	}
	return &delivery{Event: e, fatal: invalid, alone: invalid != nil || e.Redelivered || c.callsOutside(e)}
}

// warner returns a function for a trouble that many keys may run into at once.
func (c *Consumer[Tx]) warner() func(string, error) {
	sometimes := &rate.Sometimes{Interval: 10 * time.Second}
	return func(message string, err error) { sometimes.Do(func() { c.opts.Log.Warn(message, "cause", err) }) }
}

// maxWaiting is about the bytes of events that wait for their turn. Past it, reading waits too.
const maxWaiting = 32 << 20

// weigh returns about the memory that an event takes while it waits, but never more than fits.
func weigh(e event.Event, limit int64) int64 {
	const structs = 600
	return min(2*int64(len(e.Payload))+structs, limit)
}
