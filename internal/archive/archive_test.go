package archive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/sink"
)

func inFolder(t *testing.T) (*Archive, string) {
	folder := t.TempDir()
	b, err := bucket.Open(folder, func(path string) string { return path })
	if err != nil {
		t.Fatal(err)
	}
	return New(DefaultOptions(), nil, b, nil), folder
}

// fileAway writes a file for each day, as the archiver does.
func fileAway(a *Archive, tier history.Tier, events []*history.Event) (files []*File, err error) {
	byDay, w := map[int64][]*history.Event{}, newWriter(tier)
	for _, e := range events {
		byDay[e.Time.Truncate(day).Unix()] = append(byDay[e.Time.Truncate(day).Unix()], e)
	}
	for some := range maps.Values(byDay) {
		for _, e := range some {
			err = cmp.Or(err, w.add(e))
		}
		f, data, finishErr := w.finish(&change{manifest: manifest{Source: "shop", ID: "id"}})
		if err = cmp.Or(err, finishErr); err != nil {
			return nil, err
		}
		files, err = append(files, f), a.main.Put(context.Background(), f.Name, data)
	}
	slices.SortFunc(files, func(a, b *File) int { return cmp.Compare(a.FirstSequence, b.FirstSequence) })
	return files, err
}

func spell(e *history.Event) string {
	return fmt.Sprintf("%d %v %v %v %d %#v %#v %#v %#v %#v", e.Sequence, e.Time, e.Sent, e.Stream(), e.Offset, e.ID, e.Type, e.Key, e.Value, append([]sink.Header{}, e.Headers...))
}

func search(a *Archive, files []*File, q *history.Query) (found []string, err error) {
	err = (&scan{Archive: a, query: q}).run(context.Background(), files, func(e *history.Event) error {
		found = append(found, spell(e))
		return nil
	})
	return found, err
}

var start = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

func TestSearchGivesBackTheVeryBytesInOrder(t *testing.T) {
	a, _ := inFolder(t)
	anyBytes := rapid.OneOf(rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 20))
	few := rapid.SampledFrom([][]byte{nil, []byte("a"), []byte("b"), []byte("é")})
	rapid.Check(t, func(t *rapid.T) {
		var events []*history.Event
		for sequence, n := int64(0), rapid.IntRange(1, 80).Draw(t, "events"); len(events) < n; sequence += rapid.Int64Range(1, stretch).Draw(t, "step") {
			e := &history.Event{Sequence: sequence, ID: few.Draw(t, "id"), Type: few.Draw(t, "type"), Time: start.Add(time.Duration(rapid.IntRange(0, 80).Draw(t, "hour")) * time.Hour)}
			e.Topic, e.TopicID, e.Offset, e.Sent, e.Key, e.Value = "topic", "id", sequence, start, rapid.OneOf(few, anyBytes).Draw(t, "key"), anyBytes.Draw(t, "value")
			for range rapid.IntRange(0, 3).Draw(t, "headers") {
				e.Headers = append(e.Headers, sink.Header{Key: string(few.Draw(t, "name")), Value: anyBytes.Draw(t, "header")})
			}
			events = append(events, e)
		}
		q := rapid.SampledFrom([]*history.Query{
			{}, {ID: "a"}, {Key: new("é")}, {Key: new("a"), Types: []string{"b"}}, {Since: start.Add(day), Until: start.Add(50 * time.Hour)},
		}).Draw(t, "query")
		var want []string
		for _, e := range events {
			if q.Matches(e) {
				want = append(want, spell(e))
			}
		}
		files, err := fileAway(a, history.Warm, events)
		if got, searchErr := search(a, files, q); cmp.Or(err, searchErr) != nil || !slices.Equal(got, want) {
			t.Fatalf("%v\n got %s\nwant %s", cmp.Or(err, searchErr), strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

func many(n int) (events []*history.Event) {
	for i := range int64(n) {
		e := &history.Event{Sequence: i, ID: fmt.Append(nil, "e", i), Type: []byte("t"), Time: start}
		e.Topic, e.Sent, e.Key, e.Value = "topic", start, fmt.Append(nil, "k", i%9973), fmt.Appendf(nil, "%x", sha(i))
		e.Headers = []sink.Header{{Key: "event_id", Value: e.ID}, {Key: "event_type", Value: e.Type}}
		events = append(events, e)
	}
	return events
}

func sha(i int64) string { return checksum(fmt.Append(nil, i)) }

type counting struct {
	bucket.Bucket
	read int64
}

func (c *counting) Read(ctx context.Context, name string, offset int64, p []byte) error {
	c.read += int64(len(p))
	return c.Bucket.Read(ctx, name, offset, p)
}

func TestSearchFindsRowsAcrossPagesAndGroups(t *testing.T) {
	a, _ := inFolder(t)
	events := many(groupRows + 20_000)
	files, err := fileAway(a, history.Warm, events)
	store := &counting{Bucket: a.main}
	a.main = store
	if got, searchErr := search(a, files, &history.Query{ID: "none"}); cmp.Or(err, searchErr) != nil || got != nil || store.read > 8<<10 {
		t.Errorf("a search for what is not there read %d bytes, and found %v: %v", store.read, got, cmp.Or(err, searchErr))
	}
	var want []string
	for i := 7; i < len(events); i += 9973 {
		want = append(want, spell(events[i]))
	}
	if got, err := search(a, files, &history.Query{Key: new("k7")}); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v\n got %.300s\nwant %.300s", err, got, want)
	}
}

func TestDamageIsNeverTakenForEvents(t *testing.T) {
	a, folder := inFolder(t)
	files, err := fileAway(a, history.Cold, many(50))
	want, searchErr := search(a, files, &history.Query{})
	if err := cmp.Or(err, searchErr); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(folder, files[0].Name)
	whole, _ := os.ReadFile(path)
	for i := range whole {
		damaged := slices.Clone(whole)
		damaged[i] ^= 0x10
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := search(a, files, &history.Query{}); err == nil && !slices.Equal(got, want) || a.inspect(t.Context(), files[0]) == nil {
			t.Fatalf("a changed byte at %d of %d went unnoticed", i, len(whole))
		}
	}
}
