package archive

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"

	"github.com/cdc/cdc/internal/bucket"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
)

// An attempt is the only one that can change a source's archive, until Kafka fences it.
type attempt struct {
	*Archiver
	reader   *kafka.Reader
	session  sink.Session
	progress func()

	manifest *manifest
	// elsewhere is how far other sources have archived topics that may now be this one's.
	elsewhere history.Marks
	merger    *writer         // kept from one merge to the next
	spared    map[string]bool // files that cannot be merged, as they are missing or damaged
}

// recover finishes what the last archiver has committed, and removes what it has not.
func (t *attempt) recover(ctx context.Context, stored []byte) error {
	var last change
	if stored != nil {
		if err := decode("the checkpoint in the topic "+t.Source+".archive.checkpoints", stored, &last); err != nil {
			_, _ = t.survey(ctx, t.surveyed) // for the alert
			return err
		}
	}
	if _, err := t.survey(ctx, last.Offsets); err != nil { // before the store is needed, as it matters most when that is down
		return err
	}
	all, err := t.manifests(ctx, "")
	if err != nil {
		return err
	}
	t.elsewhere, t.spared = furthest(all), map[string]bool{}
	if i := slices.IndexFunc(all, func(m *manifest) bool { return m.Source == t.Source }); i >= 0 {
		t.manifest = all[i]
	} else if err := t.begin(ctx, last); err != nil {
		return err
	}
	switch ahead := last.Generation - t.manifest.Generation; {
	case last.ID != t.manifest.ID || ahead <= 0:
	case ahead > 1:
		return lostManifest(t.Archive, t.Source)
	default:
		t.manifest = t.manifest.after(last)
		if err := t.store(ctx, t.manifest); err != nil {
			return err
		}
	}
	// After one more generation, no file of a former archiver can ever be listed.
	if err := t.commit(ctx, t.manifest.next()); err != nil {
		return err
	}
	if err := t.sweep(ctx); err != nil && ctx.Err() == nil { // as with the cold bucket down, which must not stop the copying
		t.complain("cannot look for files that were left behind", err)
	}
	return nil
}

// begin makes a source's archive, unless there are signs that it had one here.
func (t *attempt) begin(ctx context.Context, last change) error {
	files, err := t.main.List(ctx, tierFolder(history.Warm, t.Source))
	if err != nil {
		return err
	}
	if len(files) > 0 || last.URL == t.main.String() && last.Sequence > 0 {
		return lostManifest(t.Archive, t.Source)
	}
	t.manifest = &manifest{Source: t.Source, ID: newID(), Offsets: history.Marks{}}
	if last.URL == t.main.String() && last.Generation == 1 { // whose author may yet write it
		t.manifest.ID = last.ID
	}
	return nil
}

// commit makes a change whose files are durable.
func (t *attempt) commit(ctx context.Context, c change) error {
	c.URL = t.main.String()
	checkpoint, _ := json.Marshal(c) // nothing in it can fail
	if err := t.session.Commit(ctx, &sink.Batch{Checkpoint: checkpoint}); err != nil {
		return err
	}
	before := t.manifest
	t.manifest = before.after(c)
	if err := t.store(ctx, t.manifest); err != nil {
		return err
	}
	for _, f := range before.Files {
		if !slices.Contains(c.Removed, f.Name) {
			continue
		}
		if b, err := t.bucketOf(f); err != nil {
			return err
		} else if err := b.Delete(ctx, f.Name); err != nil {
			return err
		}
	}
	if len(c.Files) > 0 || c.Sequence > before.Sequence {
		t.progress()
	}
	return nil
}

// sweep deletes the files that were written for a generation which has come about without them.
func (t *attempt) sweep(ctx context.Context) error {
	return t.eachStray(ctx, t.manifest, func(b bucket.Bucket, name string) error {
		if generation, own := t.manifest.generationOf(name); own && generation <= t.manifest.Generation {
			return b.Delete(ctx, name)
		}
		return nil
	})
}

// eachStray passes on the files among a source's that its manifest does not list, and deletes nothing.
func (a *Archive) eachStray(ctx context.Context, m *manifest, each func(bucket.Bucket, string) error) error {
	listed := map[string]bool{}
	for _, f := range m.Files {
		listed[path.Base(f.Name)] = true
	}
	in := func(b bucket.Bucket, tier history.Tier) error {
		if b == nil {
			return nil
		}
		objects, err := b.List(ctx, tierFolder(tier, m.Source))
		for i := 0; i < len(objects) && err == nil; i++ {
			if !listed[path.Base(objects[i].Name)] {
				err = each(b, objects[i].Name)
			}
		}
		return err
	}
	return errors.Join(in(a.main, history.Warm), in(a.main, history.Cold), in(a.cold, history.Cold))
}
