package eventsource

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
)

// errStale means that the snapshots of an aggregate do not fit together, as when two loads saw its events in different orders.
var errStale = errors.New("the snapshots are stale")

// maxUnsaved is how many bytes of snapshots one load makes before it doubles the distance between them.
const maxUnsaved = 8 << 20

// A folding is one load.
type folding[S any] struct {
	*Loader[S]
	Result[S]
	key    string
	at     time.Time // zero for now
	afresh bool
	read   int // entries so far

	base snapshot // that it began with
	// applied has a hash of each event's id.
	applied map[uint64]struct{}
	recent  []byte // the hashes since the last snapshot
	sum     uint64 // of them all
}

func (f *folding[S]) chain() chain { return chain{f.opts.Name, f.key, f.fingerprint} }

func (f *folding[S]) usesSnapshots() bool { return f.opts.Snapshots != nil && len(f.key) <= maxName }

func (f *folding[S]) run(ctx context.Context) error {
	if err := f.restore(ctx); err != nil {
		return err
	}
	var unsaved []snapshot // written after the reading, which may hold the pool's only connection
	every, held := f.opts.Every, 0
	for entry, err := range f.source.Events(ctx, Request{Key: f.key, After: f.base.position, Until: f.at}) {
		if err != nil {
			return err
		}
		if id := f.identify(entry); !f.at.IsZero() && entry.Timestamp.After(f.at) || !f.note(id) {
			continue
		}
		if err := f.fold(&f.State, entry.Event); err != nil {
			return fmt.Errorf("applying the event %s: %w", entry.ID, err)
		}
		if f.Events++; entry.Timestamp.After(f.Time) {
			f.Time = entry.Timestamp
		}
		if f.Events%every == 0 && f.at.IsZero() && f.usesSnapshots() {
			s, err := f.capture(entry.Position)
			if unsaved = append(unsaved, s); err != nil {
				return err
			}
			if held += len(s.state); held > maxUnsaved { // or a state that keeps growing would take quadratic time and memory
				every, held = 2*every, 0
			}
		}
	}
	if len(unsaved) == 0 {
		return nil
	}
	return f.opts.Snapshots.save(ctx, f.chain(), unsaved, f.base.events == 0)
}

func (f *folding[S]) restore(ctx context.Context) (err error) {
	if f.applied = map[uint64]struct{}{}; !f.usesSnapshots() || f.afresh {
		return nil
	}
	if f.base, err = f.opts.Snapshots.latest(ctx, f.chain(), f.at); err != nil || f.base.events == 0 {
		return err
	}
	f.applied = make(map[uint64]struct{}, f.base.events+f.opts.Every)
	for ids := f.base.ids; len(ids) >= 8; ids = ids[8:] {
		id := binary.BigEndian.Uint64(ids)
		f.applied[id], f.sum = struct{}{}, f.sum+id
	}
	if len(f.applied) != f.base.events || f.sum != f.base.sum || json.Unmarshal(f.base.state, &f.State) != nil {
		return errStale
	}
	f.Events, f.Time = f.base.events, f.base.newest
	return nil
}

// identify returns the id of the next entry. One that has none is known by its number.
func (f *folding[S]) identify(entry Entry) string {
	f.read++
	switch {
	case entry.ID != "":
		return entry.ID
	case entry.Position == "": // its source begins at the first event each time, also after a snapshot
		return fmt.Sprint("\x00", f.read-1)
	}
	return fmt.Sprint("\x00", len(f.applied))
}

// note reports whether an id is new. Among a million events of one aggregate, two are taken for each other once in 40 million.
func (f *folding[S]) note(id string) bool {
	hash, before := xxhash.Sum64String(id), len(f.applied)
	if f.applied[hash] = struct{}{}; len(f.applied) == before {
		return false
	}
	f.recent, f.sum = binary.BigEndian.AppendUint64(f.recent, hash), f.sum+hash
	return true
}

func (f *folding[S]) capture(position string) (s snapshot, err error) {
	s = snapshot{events: f.Events, newest: f.Time, position: position, ids: f.recent, sum: f.sum}
	if s.state, err = json.Marshal(&f.State); err != nil {
		return s, fmt.Errorf("its state is not JSON: %w", err)
	}
	f.recent = nil
	return s, nil
}
