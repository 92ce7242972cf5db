package archive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// A Report is what Verify has found.
type Report struct {
	Sources  []Holding          `json:"sources"`
	Problems []*problem.Problem `json:"problems"`
	Warnings []*problem.Problem `json:"warnings"`
}

// A Holding is what one source has in one tier.
type Holding struct {
	Source string       `json:"source"`
	Tier   history.Tier `json:"tier"`
	Files  int          `json:"files"`
	Events int64        `json:"events"`
	Bytes  int64        `json:"bytes"`
}

// Verify reads every file of some sources, or with none of all, and holds it against its manifest. It changes nothing.
func (a *Archive) Verify(ctx context.Context, sources []string) (Report, error) {
	report := Report{Sources: []Holding{}, Problems: []*problem.Problem{}, Warnings: []*problem.Problem{}}
	manifests, err := a.manifests(ctx, "")
	if err != nil {
		return report, err
	}
	report.Problems = append(report.Problems, problem.List(errors.Join(a.orphans(ctx, manifests, "")...))...)
	for _, m := range manifests {
		if len(sources) == 0 || slices.Contains(sources, m.Source) {
			if err := a.verify(ctx, m, &report); err != nil {
				return report, err
			}
		}
	}
	return report, nil
}

// orphans returns a problem for each source that has files and is not among some manifests. It looks at all, or at one.
func (a *Archive) orphans(ctx context.Context, manifests []*manifest, only string) (errs []error) {
	seen := map[string]bool{}
	for _, m := range manifests {
		seen[m.Source] = true
	}
	for _, tier := range []history.Tier{history.Warm, history.Cold} {
		folder := string(tier)
		if only != "" {
			folder = tierFolder(tier, only)
		}
		objects, err := a.main.List(ctx, folder)
		errs = append(errs, err)
		for _, o := range objects {
			if source, named := strings.CutPrefix(path.Base(path.Dir(path.Dir(o.Name))), "source="); named && !seen[source] {
				seen[source], errs = true, append(errs, lostManifest(a, source))
			}
		}
	}
	return errs
}

func (a *Archive) verify(ctx context.Context, m *manifest, report *Report) error {
	faults := map[string]error{}
	for { // until the manifest has no file that a merge has made meanwhile
		unread := slices.DeleteFunc(slices.Clone(m.Files), func(f *File) bool { _, read := faults[f.Name]; return read })
		results := make([]error, len(unread))
		var group errgroup.Group
		group.SetLimit(4)
		for i, f := range unread {
			group.Go(func() error { results[i] = a.inspect(ctx, f); return nil })
		}
		_ = group.Wait() // none fails
		for i, f := range unread {
			if _, isFault := errors.AsType[fault](results[i]); results[i] != nil && !isFault {
				return results[i]
			}
			faults[f.Name] = results[i]
		}
		if errors.Join(results...) == nil {
			break
		}
		later, err := a.manifests(ctx, m.Source)
		if err != nil || len(later) == 0 {
			return errors.Join(err, lostManifest(a, m.Source))
		}
		m = later[0]
	}
	report.add(m, faults)
	return a.eachStray(ctx, m, func(b bucket.Bucket, name string) error {
		if generation, own := m.generationOf(name); !own || generation <= m.Generation {
			report.Warnings = append(report.Warnings, problem.New("%s/%s is not part of the archive, but a SQL engine would read it", b, name).
				WithFix("restart `cdc run`, which deletes what it has left behind; move any other file away"))
		}
		return nil
	})
}

func (r *Report) add(m *manifest, faults map[string]error) {
	for _, tier := range []history.Tier{history.Warm, history.Cold} {
		h := Holding{Source: m.Source, Tier: tier}
		for _, f := range m.Files {
			if f.Tier == tier {
				h.Files, h.Events, h.Bytes = h.Files+1, h.Events+f.Events, h.Bytes+f.Size
				r.Problems = append(r.Problems, problem.List(faults[f.Name])...)
			}
		}
		r.Sources = append(r.Sources, h)
	}
	for _, gap := range m.Gaps {
		r.Warnings = append(r.Warnings, gap.problem())
	}
}

// inspect fails unless the store has a file as it was written.
func (a *Archive) inspect(ctx context.Context, f *File) (err error) {
	r := &reader{File: f, ctx: ctx}
	if r.bucket, err = a.bucketOf(f); err != nil {
		return err
	}
	hash, piece := sha256.New(), make([]byte, min(f.Size, 4<<20))
	for offset := int64(0); offset < f.Size && err == nil; offset += int64(len(piece)) {
		piece = piece[:min(int64(len(piece)), f.Size-offset)]
		_, err = r.ReadAt(piece, offset)
		hash.Write(piece)
	}
	if err == nil && (fmt.Sprintf("%x", hash.Sum(nil)) != f.SHA256 || r.bucket.Read(ctx, f.Name, f.Size, piece[:1]) == nil) {
		err = errors.New("its content has changed")
	}
	return r.blame(err)
}
