package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cdc/cdc/internal/history"
)

const (
	// mergedSize bounds what goes into one file, unless a single one is larger. A file of half that size is left alone while it is warm.
	mergedSize = 32 << 20
	// crowd is how many small files a day may have before it is over.
	crowd = 30
	// mergedAtOnce keeps a change small enough for a checkpoint.
	mergedAtOnce = 500
)

// tidy takes one step in expiring, cooling and merging files, and reports whether there was one to take.
func (t *attempt) tidy(ctx context.Context) (bool, error) {
	c := t.manifest.next()
	byDay := map[int64][]*File{}
	for _, f := range t.manifest.Files {
		if t.opts.ExpireAfter > 0 && age(f) > t.opts.ExpireAfter && len(c.Removed) < mergedAtOnce {
			c.Removed = append(c.Removed, f.Name)
			if f.dayEnd().After(c.Expired) {
				c.Expired = f.dayEnd()
			}
		} else if f.Tier == history.Warm && !t.spared[f.Name] {
			byDay[f.day().Unix()] = append(byDay[f.day().Unix()], f)
		}
	}
	if len(c.Removed) > 0 {
		return true, t.commit(ctx, c)
	}
	for _, date := range slices.Sorted(maps.Keys(byDay)) {
		if files, tier := t.due(byDay[date]); len(files) > 0 {
			return true, t.merge(ctx, files, tier)
		}
	}
	return false, nil
}

func age(f *File) time.Duration { return time.Since(f.dayEnd()) }

// due returns those of a day's warm files that are to become one file now, and of which tier.
func (t *attempt) due(files []*File) ([]*File, history.Tier) {
	tier := history.Cold
	if old := age(files[0]); old <= t.opts.ColdAfter {
		tier, files = history.Warm, slices.DeleteFunc(files, func(f *File) bool { return f.Size >= mergedSize/2 })
		if len(files) < 2 || old < 0 && len(files) < crowd {
			return nil, tier
		}
	}
	n, size := 1, files[0].Size
	for ; n < min(len(files), mergedAtOnce) && size+files[n].Size <= mergedSize; n++ {
		size += files[n].Size
	}
	return files[:n], tier
}

// merge replaces some files with one. They are removed only once that has been read back from the store, with the same events.
func (t *attempt) merge(ctx context.Context, files []*File, tier history.Tier) error {
	release, err := acquire(ctx, t.turn)
	if err != nil {
		return err
	}
	defer release()
	if t.merger == nil || t.merger.tier != tier {
		t.merger = newWriter(tier)
	}
	c, w := t.manifest.next(), t.merger
	want, err := t.digest(ctx, files, w.add)
	if f, isFault := errors.AsType[fault](err); isFault {
		t.complain("cannot merge a file", f)
		t.spared[f.name], t.merger = true, nil
		return nil
	} else if err != nil {
		return err
	}
	merged, data, err := w.finish(&c)
	if err != nil {
		return err
	}
	merged.Elsewhere, c.Files = tier == history.Cold && t.cold != nil, []*File{merged}
	b, _ := t.bucketOf(merged) // it has just been chosen
	if err := b.Put(ctx, merged.Name, data); err != nil {
		return err
	}
	got, err := t.digest(ctx, c.Files, func(*history.Event) error { return nil })
	for _, f := range files {
		c.Removed = append(c.Removed, f.Name)
	}
	if err := errors.Join(err, t.inspect(ctx, merged)); err != nil {
		return err
	} else if got != want {
		return fmt.Errorf("the merged file %s came back with other events", merged.Name)
	}
	return t.commit(ctx, c)
}

// digest passes each all the events of some files, and returns a hash of them.
func (t *attempt) digest(ctx context.Context, files []*File, each func(*history.Event) error) (uint64, error) {
	hash, all := xxhash.New(), &scan{Archive: t.Archive, query: &history.Query{}}
	var packed []byte
	err := all.run(ctx, files, func(e *history.Event) error {
		e.Tier = ""
		packed = pack(packed[:0], e)
		_, _ = hash.Write(packed) // it never fails
		return each(e)
	})
	return hash.Sum64(), err
}
