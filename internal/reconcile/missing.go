package reconcile

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// A wantList is the events that some topics lack, in twelve bytes each.
type wantList struct {
	wants []want
	left  int
}

type want struct {
	high, low   uint32 // of the hash
	differences uint32 // that it accounts for, or 0 once it is found
}

func wantOf(id []byte, topic string) want {
	hash := hashOf(id) ^ maphash.String(seed, topic)
	return want{uint32(hash >> 32), uint32(hash), 1}
}

func compareWants(a, b want) int {
	return cmp.Or(cmp.Compare(a.high, b.high), cmp.Compare(a.low, b.low))
}

// add takes all of one event's wants in a row.
func (l *wantList) add(id []byte, topic string) {
	w := wantOf(id, topic)
	for i := len(l.wants) - 1; i >= max(0, len(l.wants)-MaxReceivers); i-- {
		if compareWants(l.wants[i], w) == 0 {
			l.wants[i].differences++
			return
		}
	}
	l.wants, l.left = append(l.wants, w), l.left+1
}

// sorted makes l ready for take.
func (l *wantList) sorted() *wantList {
	slices.SortFunc(l.wants, compareWants)
	return l
}

// take crosses a want off, and returns for how many differences it still stood.
func (l *wantList) take(id []byte, topic string) (differences int64, listed bool) {
	i, listed := slices.BinarySearchFunc(l.wants, wantOf(id, topic), compareWants)
	if listed && l.wants[i].differences > 0 {
		differences, l.wants[i].differences = int64(l.wants[i].differences), 0
		l.left--
	}
	return differences, listed
}
