package history

import "hash/maphash"

// repeatWindow is how many events lie at least between two with the same id before both are passed on.
const repeatWindow = 400_000

func withoutRepeats(each func(*Event) error) func(*Event) error {
	seed, recent, older := maphash.MakeSeed(), map[uint64]struct{}{}, map[uint64]struct{}{}
	return func(e *Event) error {
		if len(e.ID) == 0 {
			return each(e)
		}
		if len(recent) == repeatWindow {
			clear(older)
			recent, older = older, recent
		}
		// An id may be unique only within its table.
		id, known := maphash.Comparable(seed, [...]uint64{maphash.String(seed, e.Topic), maphash.Bytes(seed, e.Key), maphash.Bytes(seed, e.Type), maphash.Bytes(seed, e.ID)}), len(recent)
		recent[id] = struct{}{}
		if _, seen := older[id]; seen || len(recent) == known {
			return nil
		}
		return each(e)
	}
}
