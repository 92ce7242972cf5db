package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// Version is the format of the manifests, the archiver's checkpoints and the Parquet files. Every later build must read it.
const Version = 1

const manifestFolder = "manifests"

// A manifest is one source's part of an archive at one moment. It is replaced, and never changed.
type manifest struct {
	Version int    `json:"version"`
	Source  string `json:"source"`
	// ID is in the names of its files, which tells them from another archive's.
	ID         string `json:"id"`
	Generation int64  `json:"generation"`
	// Sequence is for the next event, and Offsets are where that will be found.
	Sequence int64         `json:"sequence"`
	Offsets  history.Marks `json:"offsets"`
	Files    []*File       `json:"files"` // by their first sequence
	Gaps     []Gap         `json:"gaps,omitempty"`
	// Expired is the end of the last day whose files were deleted for their age.
	Expired time.Time `json:"expired,omitzero"`
}

// A File has some events of one day, in the order of their sequence.
type File struct {
	Name      string       `json:"name"`
	Tier      history.Tier `json:"tier"`
	Elsewhere bool         `json:"elsewhere,omitempty"` // whether it is at cold_url
	Size      int64        `json:"size"`
	Footer    int64        `json:"footer"` // the size of that, so that one request gets it
	SHA256    string       `json:"sha256"`
	// FooterCRC lets a search trust the footer, for which Parquet has no checksum.
	FooterCRC uint32 `json:"footer_crc"`

	Events        int64     `json:"events"`
	Oldest        time.Time `json:"oldest"`
	Newest        time.Time `json:"newest"`
	FirstSequence int64     `json:"first_sequence"`
	LastSequence  int64     `json:"last_sequence"`
}

const day = 24 * time.Hour

func (f *File) day() time.Time { return f.Oldest.Truncate(day) }

func (f *File) dayEnd() time.Time { return f.day().Add(day) }

// A change leads to a manifest from the one before. It is the archiver's checkpoint.
type change struct {
	manifest          // with only the files and the gaps that it adds
	URL      string   `json:"url"`
	Removed  []string `json:"removed,omitempty"`
}

// next returns a change that changes nothing.
func (m *manifest) next() change {
	return change{manifest: manifest{Version: Version, Source: m.Source, ID: m.ID, Generation: m.Generation + 1, Sequence: m.Sequence, Offsets: m.Offsets, Expired: m.Expired}}
}

func (m *manifest) after(c change) *manifest {
	next := c.manifest
	next.Files = slices.DeleteFunc(slices.Concat(m.Files, c.Files), func(f *File) bool { return slices.Contains(c.Removed, f.Name) })
	slices.SortFunc(next.Files, func(a, b *File) int { return cmp.Compare(a.FirstSequence, b.FirstSequence) })
	next.Gaps = slices.Concat(m.Gaps, c.Gaps)
	return &next
}

func manifestName(source string, generation int64) string {
	return fmt.Sprintf("%s/%s/%012d.json", manifestFolder, source, generation)
}

// decode reads a manifest or a change.
func decode(what string, data []byte, into any) error {
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version > Version {
		return problem.New("%s has format %d, and this cdc reads up to %d", what, header.Version, Version).WithFix("run the newer cdc that wrote it")
	}
	if header.Version < 1 || json.Unmarshal(data, into) != nil {
		return problem.New("%s is damaged", what).WithFix("delete it: `cdc run` goes on from the manifest before it and the archiver's checkpoint, if one of the two is whole")
	}
	return nil
}

// manifests returns the latest of each source, or of one, sorted by source.
func (a *Archive) manifests(ctx context.Context, only string) (all []*manifest, err error) {
	for range 5 { // an archiver may replace one between the listing and the reading
		if all, err = a.readManifests(ctx, only); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return all, err
}

func (a *Archive) readManifests(ctx context.Context, only string) (all []*manifest, err error) {
	objects, err := a.main.List(ctx, path.Join(manifestFolder, only))
	objects = slices.DeleteFunc(objects, func(o bucket.Object) bool {
		return path.Ext(o.Name) != ".json" || strings.HasPrefix(path.Base(o.Name), ".")
	})
	slices.SortFunc(objects, func(a, b bucket.Object) int { return cmp.Compare(a.Name, b.Name) })
	for i, o := range objects {
		if i+1 < len(objects) && path.Dir(objects[i+1].Name) == path.Dir(o.Name) {
			continue
		}
		data, m := make([]byte, o.Size), new(manifest)
		if err := a.main.Read(ctx, o.Name, 0, data); errors.Is(err, bucket.ErrFrozen) {
			return nil, problem.New("the manifest %s/%s must be restored first", a.main, o.Name).WithFix("restore it, and keep lifecycle rules to the prefix cold/")
		} else if err != nil {
			return nil, err
		}
		if err := decode(fmt.Sprintf("the manifest %s/%s", a.main, o.Name), data, m); err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, err
}

// store writes a manifest, and keeps only the one before it.
func (a *Archive) store(ctx context.Context, m *manifest) error {
	data, _ := json.Marshal(m) // nothing in it can fail
	if err := a.main.Put(ctx, manifestName(m.Source, m.Generation), data); err != nil || m.Generation <= 2 {
		return err
	}
	return a.main.Delete(ctx, manifestName(m.Source, m.Generation-2))
}
