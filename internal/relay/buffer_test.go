package relay

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cdc/cdc/checkpoint"
	"github.com/cdc/cdc/source"
)

func TestALoadKeepsItsPlaceWhileTheScanGoesOn(t *testing.T) {
	state := &checkpoint.Checkpoint{Backfills: []checkpoint.Backfill{{}}}
	b, at := newBuffer(nil, mark{state: state}), &scanCursor{}
	pass := func(values ...[]byte) {
		if _, err := b.put(nil, nil, mark{state, at.next(&source.Row{Values: values}, []int{0, 1, 2})}); err != nil {
			t.Fatal(err)
		}
		clear(values[0]) // as a reader does with what it has lent
	}
	pass([]byte("a"), []byte("b"), []byte("c"))
	pass([]byte("d"), nil, []byte{})
	taken, _ := b.take(new(load))
	pass([]byte("g"), []byte("h"), []byte("i"))

	want := checkpoint.Backfill{After: [][]byte{[]byte("d"), nil, {}}, Rows: 2}
	if diff := cmp.Diff(want, taken.after.checkpoint().Backfills[0]); diff != "" {
		t.Error(diff)
	}
}
