package sink

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBatchKeepsCopiesAcrossReuse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	value := func() []byte {
		sizes := []int{-1, 0, 1, 700, minBlock, minBlock + 1, maxBlock / 2, maxBlock/2 + 1}
		if size := sizes[random.IntN(len(sizes))]; size >= 0 {
			return bytes.Repeat([]byte{byte(1 + random.IntN(255))}, size)
		}
		return nil
	}
	var b Batch
	for range 50 {
		var want []Record
		size := 0
		for range random.IntN(20) {
			r := Record{Topic: "t", Key: value(), Value: value(), Headers: []Header{{"h", value()}}}
			want = append(want, Record{"t", bytes.Clone(r.Key), bytes.Clone(r.Value), []Header{{"h", bytes.Clone(r.Headers[0].Value)}}})
			size += r.Size()
			b.Add(&r)
			clear(r.Key)
			clear(r.Value)
			clear(r.Headers[0].Value)
		}
		sameBytes := cmp.Comparer(func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) })
		if len(want) != len(b.Records) || len(want) > 0 && !cmp.Equal(want, b.Records, sameBytes) || b.Size() != size {
			t.Fatalf("the batch does not hold the %d records of %d bytes that were added", len(want), size)
		}
		b.Reset()
	}
}

func TestSteadyBatchAllocatesNothing(t *testing.T) {
	r := Record{Topic: "t", Key: []byte("k"), Value: make([]byte, 600), Headers: []Header{{"h", []byte("v")}}}
	var b Batch
	allocations := testing.AllocsPerRun(10, func() {
		for range 1000 {
			b.Add(&r)
		}
		b.Reset()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
