package archive

import (
	"context"
	"errors"
	"iter"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// Find implements history.Archive.
func (a *Archive) Find(ctx context.Context, q *history.Query, each func(*history.Event) error) (history.Marks, error) {
	manifests, err := a.manifests(ctx, "")
	if err == nil && len(manifests) == 0 {
		err = errors.Join(a.orphans(ctx, nil)...)
	}
	if err != nil {
		return nil, err
	}
	var feeds []history.Feed
	for i := range manifests {
		next, stop := iter.Pull2(a.events(ctx, q, &manifests[i]))
		defer stop()
		feeds = append(feeds, func() (*history.Event, error) {
			e, err, _ := next()
			return e, err
		})
	}
	err = history.Merge(feeds, each)
	return furthest(manifests), err
}

// furthest returns how far any of some sources has archived each stream.
func furthest(manifests []*manifest) history.Marks {
	marks := history.Marks{}
	for _, m := range manifests {
		for stream, offset := range m.Offsets {
			marks[stream] = max(marks[stream], offset)
		}
	}
	return marks
}

var errEnough = errors.New("no more events are wanted")

// events yields those of one source. If its files are merged meanwhile, it goes on with a later manifest, which it leaves in m.
func (a *Archive) events(ctx context.Context, q *history.Query, m **manifest) iter.Seq2[*history.Event, error] {
	return func(yield func(*history.Event, error) bool) {
		for from := q.After.Sequences[(*m).ID]; ; {
			s := &scan{Archive: a, query: q, from: from, topics: map[string]bool{}}
			for stream := range (*m).Offsets {
				if q.Topics((*m).Source, stream.Topic) {
					s.topics[stream.Topic] = true
				}
			}
			if len(s.topics) == 0 {
				return
			}
			err := s.run(ctx, (*m).Files, func(e *history.Event) error {
				if from, e.Archive = e.Sequence+1, (*m).ID; !yield(e, nil) {
					return errEnough
				}
				return nil
			})
			if f, isFault := errors.AsType[fault](err); isFault && f.missing() {
				if later, _ := a.manifests(ctx, (*m).Source); len(later) == 1 && later[0].ID == (*m).ID && later[0].Generation > (*m).Generation {
					*m = later[0]
					continue
				}
			}
			if err != nil && !errors.Is(err, errEnough) {
				yield(nil, err)
			}
			return
		}
	}
}

func lostManifest(a *Archive, source string) *problem.Problem {
	return problem.New("%s lacks the latest manifest of %s, which says what is archived", a.main, source).
		WithFix("put %s/%s back; with several instances, give all the same folder or bucket. To begin anew, set archive.url to an empty place", manifestFolder, source)
}
