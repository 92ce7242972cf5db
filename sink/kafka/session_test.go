package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/sink"
)

func TestRecordsArriveWholeOnJavasPartitions(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		batch, want := f.batch("1"), map[string]sink.Record{}
		for i := range 100 {
			r := sink.Record{Topic: f.events, Key: []byte(strings.Repeat("é", i)), Value: fmt.Append(nil, i), Headers: []sink.Header{
				{Key: "event_id", Value: fmt.Append(nil, "id", i)}, {Key: fmt.Sprint("empty", i), Value: []byte{}},
			}}
			batch.Add(&r)
			want[string(r.Key)] = r
		}
		batch.AddDead(&sink.Record{Key: []byte("row"), Value: []byte("letter")})
		f.check(f.claim("").Commit(f.Context(), batch))

		got, java := map[string]sink.Record{}, kgo.StickyKeyPartitioner(nil).ForTopic(f.events)
		for _, r := range f.read(f.events) {
			record := sink.Record{Topic: r.Topic, Key: r.Key, Value: r.Value}
			for _, h := range r.Headers {
				record.Headers = append(record.Headers, sink.Header(h))
			}
			got[string(r.Key)] = record
			if want := java.Partition(r, 6); int(r.Partition) != want {
				f.Errorf("the key %q is in partition %d, want %d", r.Key, r.Partition, want)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			f.Error(diff)
		}
		if letters := f.read(sink.DeadLetterTopic(f.source)); len(letters) != 1 || string(letters[0].Value) != "letter" {
			f.Errorf("the dead letters are %v", letters)
		}
	})
}

// noise returns bytes that do not compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return string(data)
}

func TestBatchesFitTheTopicsLimit(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1000, 70_000, 1048588, 5 << 20} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			f := newFixture(t, ExactlyOnce)
			f.createTopic(f.events, 1, fmt.Sprint("max.message.bytes=", limit))
			s := f.claim("")
			maxSize, err := s.Prepare(f.Context(), f.events)
			f.check(err)
			if maxSize < limit-limit/100-200 {
				t.Errorf("Prepare allows only %d bytes", maxSize)
			}
			values := []string{"first", noise(maxSize - f.batch("", "").Size())}
			for range 100 {
				values = append(values, noise(limit/50))
			}
			batch := f.batch("1", values...)
			letter := sink.Record{Key: []byte("row")}
			letter.Value = []byte(noise(s.MaxDeadSize() - letter.Size()))
			batch.AddDead(&letter)
			f.check(s.Commit(f.Context(), batch))
			f.wantEvents(values...)
		})
	}
}

func TestHugeBatchGetsALongerTimeout(t *testing.T) {
	f := newFixture(t, ExactlyOnce)
	wantTimeout := func(want time.Duration) {
		t.Helper()
		transactions, err := f.admin.DescribeTransactions(f.Context(), transactionalID(f.source))
		f.check(err)
		if got := time.Duration(transactions[transactionalID(f.source)].TimeoutMillis) * time.Millisecond; got != want {
			t.Errorf("the transaction's timeout is %v, want %v", got, want)
		}
	}
	huge := slices.Repeat([]string{strings.Repeat("x", 1_000_000)}, 17)
	s := f.claim("")
	f.commit(s, "1", "a")
	wantTimeout(10 * time.Second)
	f.commit(s, "2", huge...)
	wantTimeout(2 * time.Minute)
	f.commit(s, "3", "b")
	wantTimeout(10 * time.Second)

	// Changing the timeout must not win the source back.
	next := f.claim("3")
	f.wantError(s.Commit(f.Context(), f.batch("stale", huge...)), sink.ErrFenced)
	f.commit(next, "4", "c")
	f.wantEvents(slices.Concat([]string{"a"}, huge, []string{"b", "c"})...)
}

func TestSequenceNumbersWrap(t *testing.T) {
	inBothModes(t, func(f *fixture) {
		f.createTopic(f.events, 1)
		// A broker takes any first number from a producer, but only once the partition has had records.
		f.check(f.client.ProduceSync(f.Context(), &kgo.Record{Topic: f.events, Value: []byte("earlier")}).FirstErr())
		s := f.claim("")
		s.topics[f.events].partitions[0].sequence = math.MaxInt32 - 2
		f.commit(s, "1", "a", "b")
		f.commit(s, "2", "c", "d")
		f.commit(s, "3", "e")
		f.wantEvents("earlier", "a", "b", "c", "d", "e")
	})
}

func TestFollowSeesOnlyCommittedRecords(t *testing.T) {
	f := newFixture(t, ExactlyOnce)
	s := f.claim("")
	f.commit(s, "1", "a")
	f.leaveOpen(s, "2", "aborted")
	f.commit(f.claim("1"), "2", "b")

	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	var got []string
	tail := sink.Tail{Wants: func(topic string) bool { return topic == f.events }, FromBeginning: true, Following: func([]string) {}}
	err := f.store.Follow(ctx, tail, func(r *sink.Record) error {
		if got = append(got, string(r.Value)); len(got) == 2 {
			cancel()
		}
		return nil
	})
	f.wantError(err, context.Canceled)
	if !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("Follow passed on %q", got)
	}
}
