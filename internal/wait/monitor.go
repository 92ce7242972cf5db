package wait

import (
	"context"
	"sync"
)

// A Monitor is a mutex whose holders can announce a change. Unlike with a
// sync.Cond, a context ends the wait for one. Its zero value is ready for use.
type Monitor struct {
	sync.Mutex
	changed chan struct{} // nil while nobody waits
}

// Update calls change under the lock, and has all who wait look again.
func (m *Monitor) Update(change func()) {
	m.Lock()
	defer m.Unlock()
	change()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// Holds calls a condition under the lock.
func (m *Monitor) Holds(condition func() bool) bool {
	m.Lock()
	defer m.Unlock()
	return condition()
}

// Await returns once a condition, which it calls under the lock, has held.
func (m *Monitor) Await(ctx context.Context, condition func() bool) error {
	for {
		m.Lock()
		if condition() {
			m.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
