// Package spill sorts more data into buckets than should be kept in memory.
package spill

import (
	"os"
	"slices"

	"github.com/cdc/cdc/internal/problem"
)

// Buckets holds bytes under numbers. Past a limit it moves them to a temporary
// file, which has no name, so that even a crash leaves nothing behind.
type Buckets struct {
	limit, held int
	buckets     map[int64]*bucket
	file        *os.File
	written     int64
}

type bucket struct {
	extents []extent // what is in the file
	recent  []byte
}

type extent struct {
	offset int64
	size   int
}

// New returns buckets that keep about limit bytes in memory.
func New(limit int) *Buckets { return &Buckets{limit: limit, buckets: map[int64]*bucket{}} }

// Add appends data to a bucket.
func (s *Buckets) Add(number int64, data []byte) error {
	b := s.buckets[number]
	if b == nil {
		b = &bucket{}
		s.buckets[number] = b
	}
	b.recent = append(b.recent, data...)
	if s.held += len(data); s.held < s.limit {
		return nil
	}
	if err := s.flush(); err != nil {
		return problem.New("cannot write a temporary file: %v", err).WithFix("set TMPDIR to a writable folder with more room, or choose a shorter time")
	}
	return nil
}

func (s *Buckets) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "cdc-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	for _, b := range s.buckets {
		if len(b.recent) == 0 {
			continue
		}
		if _, err := s.file.Write(b.recent); err != nil {
			return err
		}
		b.extents, s.written = append(b.extents, extent{s.written, len(b.recent)}), s.written+int64(len(b.recent))
		if b.recent = b.recent[:0]; cap(b.recent) > 2*s.limit/len(s.buckets) {
			b.recent = nil // or each could come to hold the whole limit
		}
	}
	s.held = 0
	return nil
}

// Read appends all that a bucket has to dst, in the order in which it was added.
func (s *Buckets) Read(dst []byte, number int64) ([]byte, error) {
	b := s.buckets[number]
	if b == nil {
		return dst, nil
	}
	for _, e := range b.extents {
		dst = slices.Grow(dst, e.size)[:len(dst)+e.size]
		if _, err := s.file.ReadAt(dst[len(dst)-e.size:], e.offset); err != nil {
			return nil, err
		}
	}
	return append(dst, b.recent...), nil
}

// Close frees the file.
func (s *Buckets) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
}

// Drop forgets a bucket.
func (s *Buckets) Drop(number int64) {
	if b := s.buckets[number]; b != nil {
		s.held -= len(b.recent)
		delete(s.buckets, number)
	}
}
