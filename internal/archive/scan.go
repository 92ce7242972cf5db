package archive

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/history"
)

// A scan finds events in some files of one source.
type scan struct {
	*Archive
	query  *history.Query
	from   int64           // the first sequence that counts
	topics map[string]bool // nil for all
}

// A probe is what a file has for a scan: packed events, and groups with too many to hold.
type probe struct {
	reader *reader
	parts  []part
	err    error
}

type part struct {
	packed []byte
	group  int
	rows   []int64 // nil for all
}

// run passes each the events that match, in order. It probes the next files meanwhile.
func (s *scan) run(ctx context.Context, files []*File, each func(*history.Event) error) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.LastSequence < s.from || !s.query.Overlaps(f.Oldest, f.Newest) })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probes := make([]chan probe, len(files))
	await := func(i int) probe {
		for ahead := i; ahead < min(i+2*maxRequests, len(files)); ahead++ {
			if probes[ahead] == nil {
				probes[ahead] = make(chan probe, 1)
				go func() { probes[ahead] <- s.probe(ctx, files[ahead]) }()
			}
		}
		return <-probes[i]
	}
	sorter := newSorter(each)
	defer sorter.waiting.Close()
	var frozen []error // all are named, so that they can be restored at once
	for i := range files {
		later := int64(math.MaxInt64)
		if i+1 < len(files) {
			later = files[i+1].FirstSequence
		}
		p := await(i)
		if f, isFault := errors.AsType[fault](p.err); isFault && f.frozen() {
			frozen = append(frozen, f)
		} else if p.err != nil {
			return errors.Join(append(frozen, p.err)...)
		} else if frozen == nil {
			if err := s.pour(p, sorter, later); err != nil {
				return err
			}
		}
	}
	return errors.Join(frozen...)
}

func (s *scan) matches(e *history.Event) bool {
	return e.Sequence >= s.from && s.query.Matches(e) && (s.topics == nil || s.topics[e.Topic])
}

func (s *scan) pour(p probe, sorter *sorter, later int64) (err error) {
	defer p.reader.survive(&err)
	var e history.Event
	for _, part := range p.parts {
		if part.packed == nil {
			err = p.reader.events(part.group, part.rows, s.query.Brief, func(e *history.Event) error {
				if !s.matches(e) {
					return nil
				}
				return sorter.add(e, later)
			})
		}
		for rest := part.packed; len(rest) > 0 && err == nil; {
			rest = unpack(rest, &e)
			err = sorter.add(&e, later)
		}
		if err != nil {
			return err
		}
	}
	return sorter.flush(later)
}

func (s *scan) probe(ctx context.Context, f *File) (p probe) {
	release, err := acquire(ctx, s.requests)
	if err != nil {
		return probe{err: err}
	}
	defer release()
	p.reader = &reader{File: f, ctx: ctx}
	if p.reader.bucket, p.err = s.bucketOf(f); p.err != nil {
		return p
	}
	defer p.reader.survive(&p.err)
	err = p.reader.open()
	for group := 0; err == nil && group < len(p.reader.parquet.RowGroups()); group++ {
		var found *part
		if found, err = s.probeGroup(p.reader, group); found != nil {
			p.parts = append(p.parts, *found)
		}
	}
	p.err = p.reader.blame(err)
	return p
}

func (s *scan) probeGroup(r *reader, group int) (found *part, err error) {
	oldest, newest := r.bounds(group, timeColumn)
	if _, last := r.bounds(group, sequenceColumn); last < s.from || !s.query.Overlaps(time.UnixMicro(oldest), time.UnixMicro(newest)) {
		return nil, nil
	}
	found = &part{group: group}
	switch {
	case s.query.ID != "":
		found.rows, err = r.rowsWith(group, idColumn, s.query.ID)
	case s.query.Key != nil:
		found.rows, err = r.rowsWith(group, keyColumn, *s.query.Key)
	default:
		return found, nil
	}
	if err != nil || len(found.rows) == 0 {
		return nil, err
	} else if len(found.rows) > fewRows {
		return found, nil
	}
	found.packed = []byte{}
	return found, r.events(group, found.rows, s.query.Brief, func(e *history.Event) error {
		if s.matches(e) {
			found.packed = pack(found.packed, e)
		}
		return nil
	})
}
