// Package wait waits for a time or a condition, in ways that a context can end.
package wait

import (
	"context"
	"time"
)

// For returns after a time, or with ctx's error if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
