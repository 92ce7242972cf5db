package archive

import (
	"cmp"
	"slices"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/spill"
)

// A sequence grows by one for each event, and by one more for each whole KiB of it. So a stretch of it is bounded in bytes too.
const stretch = 4096

func advance(sequence int64, e *history.Event) int64 { return sequence + 1 + int64(e.Size()>>10) }

// A sorter puts the events of files in the order of their sequence. Files are by day, and an event
// can be dated before the one that it follows, so any number of them may overlap.
type sorter struct {
	each    func(*history.Event) error
	waiting *spill.Buckets // by stretch
	numbers []int64        // of those, sorted

	packed []byte
	starts []int
	event  history.Event
}

func newSorter(each func(*history.Event) error) *sorter {
	return &sorter{each: each, waiting: spill.New(16 << 20)}
}

// add takes the next event of a file. No later file has one before the sequence later.
func (s *sorter) add(e *history.Event, later int64) error {
	if err := s.flush(min(e.Sequence, later)); err != nil {
		return err
	}
	number := e.Sequence / stretch
	if i, known := slices.BinarySearch(s.numbers, number); !known {
		s.numbers = slices.Insert(s.numbers, i, number)
	}
	s.packed = pack(s.packed[:0], e)
	return s.waiting.Add(number, s.packed)
}

// flush passes on the stretches that end before a sequence.
func (s *sorter) flush(before int64) (err error) {
	for ; len(s.numbers) > 0 && s.numbers[0] < before/stretch; s.numbers = s.numbers[1:] {
		if s.packed, err = s.waiting.Read(s.packed[:0], s.numbers[0]); err != nil {
			return err
		}
		s.waiting.Drop(s.numbers[0])
		s.starts = s.starts[:0]
		for rest := s.packed; len(rest) > 0; rest = unpack(rest, &s.event) {
			s.starts = append(s.starts, len(s.packed)-len(rest))
		}
		slices.SortFunc(s.starts, func(a, b int) int { return cmp.Compare(sequenceOf(s.packed[a:]), sequenceOf(s.packed[b:])) })
		for _, start := range s.starts {
			unpack(s.packed[start:], &s.event)
			if err := s.each(&s.event); err != nil {
				return err
			}
		}
	}
	return nil
}
