package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/cdc/cdc/internal/wait"
)

func TestMonitorWakesEachWaiterWhenItsConditionHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m wait.Monitor
		level, ended := 0, make(chan error, 3)
		ctx, cancel := context.WithCancel(t.Context())
		for want := 1; want <= 3; want++ {
			go func() { ended <- m.Await(ctx, func() bool { return level >= want }) }()
		}
		for want := range 3 {
			synctest.Wait()
			m.Update(func() { level = want })
			if synctest.Wait(); len(ended) != want {
				t.Errorf("%d have woken at level %d", len(ended), want)
			}
		}
		cancel()
		for _, want := range []error{nil, nil, context.Canceled} {
			if err := <-ended; !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
