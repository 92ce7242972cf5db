package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/cdc/cdc/internal/spill"
)

// A sighting is where an event was seen.
type sighting byte

const (
	inTable    sighting = iota // as a row that is meant for a topic
	inTopic                    // as a record
	inLog                      // after the checkpoint
	atReceiver                 // as processed
	asLetter
	asSettled // a letter that someone has retried or discarded
)

// What else an entry may say.
const (
	awaited     = 1 << iota // a row that a scan has yet to reach
	mayBeGone               // a row whose record may have passed its retention
	invalid                 // a row that makes no record
	redelivered             // a record
	inWindow                // a record or a letter that counts even without a row
)

// bySource stands for the source where an entry names a receiver.
const bySource = -1

// An entry is one sighting of an event.
type entry struct {
	id     []byte
	where  sighting
	flags  byte
	place  int    // a topic's number, or a receiver's
	digest uint64 // of the payload, or 0 if that is unknown
	// For a record: which receivers it is meant for, and which of those have not come to it yet.
	wanted, ahead uint64
}

const (
	buckets      = 512 // joining takes the memory of one
	ledgerMemory = 16 << 20
)

// A ledger gathers entries in any order, and gives them back by event. Events are told apart by a
// hash with a new seed in each run: among ten million, two are mixed up in one run of 300,000.
type ledger struct {
	mu      sync.Mutex
	buckets *spill.Buckets
	scratch []byte
	topics  []string
	numbers map[string]int
}

func newLedger() *ledger { return &ledger{buckets: spill.New(ledgerMemory), numbers: map[string]int{}} }

func (l *ledger) close() { l.buckets.Close() }

var seed = maphash.MakeSeed()

// hashOf takes a UUID for the same in either case, as a database's type for them does.
func hashOf(id []byte) uint64 {
	var lower [36]byte
	if len(id) != len(lower) || id[8] != '-' || id[13] != '-' || id[18] != '-' || id[23] != '-' {
		return maphash.Bytes(seed, id)
	}
	for i, c := range id {
		if lower[i] = c; 'A' <= c && c <= 'F' {
			lower[i] += 'a' - 'A'
		}
	}
	return maphash.Bytes(seed, lower[:])
}

func digestOf(payload []byte) uint64 { return maphash.Bytes(seed, bytes.TrimSpace(payload)) | 1 }

// add takes an entry, whose place is that of the topic unless that is "".
func (l *ledger) add(e entry, topic string) error {
	hash := hashOf(e.id)
	l.mu.Lock()
	defer l.mu.Unlock()
	if topic != "" {
		if _, known := l.numbers[topic]; !known {
			l.numbers[topic], l.topics = len(l.topics), append(l.topics, topic)
		}
		e.place = l.numbers[topic]
	}
	l.scratch = append(l.scratch[:0], byte(e.where), e.flags)
	for _, n := range [...]uint64{uint64(e.place - bySource), e.digest, e.wanted, e.ahead, uint64(len(e.id))} {
		l.scratch = binary.AppendUvarint(l.scratch, n)
	}
	l.scratch = append(l.scratch, e.id...)
	return l.buckets.Add(int64(hash%buckets), l.scratch)
}

func decode(b []byte) (e entry, rest []byte) {
	e.where, e.flags, b = sighting(b[0]), b[1], b[2:]
	var numbers [5]uint64
	for i := range numbers {
		n, size := binary.Uvarint(b)
		numbers[i], b = n, b[size:]
	}
	e.place, e.digest, e.wanted, e.ahead, e.id = int(numbers[0])+bySource, numbers[1], numbers[2], numbers[3], b[:numbers[4]]
	return e, b[len(e.id):]
}

// each passes on all the entries of one event at a time, rows first.
func (l *ledger) each(ctx context.Context, each func(entries) error) (err error) {
	type pointer struct {
		hash uint64
		at   int
	}
	var data []byte
	var index []pointer
	var group entries
	for number := range int64(buckets) {
		if data, err = l.buckets.Read(data[:0], number); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		index = index[:0]
		for rest := data; len(rest) > 0; {
			e, after := decode(rest)
			index, rest = append(index, pointer{hashOf(e.id), len(data) - len(rest)}), after
		}
		slices.SortFunc(index, func(a, b pointer) int { return cmp.Compare(a.hash, b.hash) })
		for i, p := range index {
			e, _ := decode(data[p.at:])
			if group = append(group, e); i+1 < len(index) && index[i+1].hash == p.hash {
				continue
			}
			slices.SortFunc(group, func(a, b entry) int { return cmp.Or(cmp.Compare(a.where, b.where), cmp.Compare(a.place, b.place)) })
			if err := each(group); err != nil {
				return err
			}
			group = group[:0]
		}
	}
	return nil
}

// entries are those of one event, sorted by sighting and place.
type entries []entry

// seen returns the entries of one sighting.
func (all entries) seen(where sighting) entries {
	return all.between(func(e entry) int { return cmp.Compare(e.where, where) })
}

// at narrows the entries of one sighting to one place.
func (all entries) at(place int) entries {
	return all.between(func(e entry) int { return cmp.Compare(e.place, place) })
}

func (all entries) between(compare func(entry) int) entries {
	for len(all) > 0 && compare(all[0]) < 0 {
		all = all[1:]
	}
	for len(all) > 0 && compare(all[len(all)-1]) > 0 {
		all = all[:len(all)-1]
	}
	return all
}

func (all entries) count(flag byte) (n int) {
	for _, e := range all {
		if e.flags&flag != 0 {
			n++
		}
	}
	return n
}

func flagIf(condition bool, flag byte) byte {
	if condition {
		return flag
	}
	return 0
}
