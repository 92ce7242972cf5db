package spill

import (
	"bytes"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestBucketsGiveBackWhatWasAdded(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	rapid.Check(t, func(t *rapid.T) {
		s, want := New(rapid.IntRange(1, 200).Draw(t, "limit")), map[int64][]byte{}
		defer s.Close()
		for _, data := range rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 1, 50)).Draw(t, "pieces") {
			number := int64(data[0] % 5)
			want[number] = append(want[number], data...)
			if err := s.Add(number, data); err != nil {
				t.Fatal(err)
			}
		}
		for number := range int64(5) {
			if got, err := s.Read(nil, number); err != nil || !bytes.Equal(got, want[number]) {
				t.Fatalf("bucket %d has %x, want %x: %v", number, got, want[number], err)
			}
		}
		if files, _ := os.ReadDir(folder); len(files) > 0 {
			t.Fatal("the file has a name")
		}
	})
}
