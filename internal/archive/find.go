package archive

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// Find implements history.Archive.
func (a *Archive) Find(ctx context.Context, q *history.Query, each func(*history.Event) error) (history.Marks, error) {
	manifests, err := a.manifests(ctx, "")
	if err == nil {
		err = a.checkWhole(ctx, q, manifests)
	}
	if err != nil {
		return nil, err
	}
	for _, round := range rounds(manifests) {
		if err := a.search(ctx, q, round, each); err != nil {
			return nil, err
		}
		manifests = append(manifests, round...) // which may be later ones by now
	}
	return furthest(manifests), nil
}

func (a *Archive) search(ctx context.Context, q *history.Query, manifests []*manifest, each func(*history.Event) error) error {
	var feeds []history.Feed
	for i := range manifests {
		next, stop := iter.Pull2(a.events(ctx, q, &manifests[i]))
		defer stop()
		feeds = append(feeds, func() (*history.Event, error) {
			e, err, _ := next()
			return e, err
		})
	}
	return history.Merge(feeds, each)
}

// rounds divides manifests into those that can be merged by time. One that has gone on with another's stream, as after a renaming, comes later.
func rounds(manifests []*manifest) (all [][]*manifest) {
	for left := slices.Clone(manifests); len(left) > 0; {
		round := slices.DeleteFunc(slices.Clone(left), func(m *manifest) bool { return slices.ContainsFunc(left, m.follows) })
		if len(round) == 0 {
			round = slices.Clone(left)
		}
		all, left = append(all, round), slices.DeleteFunc(left, func(m *manifest) bool { return slices.Contains(round, m) })
	}
	return all
}

func (m *manifest) follows(other *manifest) bool {
	for stream, offset := range m.Offsets {
		if earlier, shared := other.Offsets[stream]; shared && earlier < offset {
			return true
		}
	}
	return false
}

// checkWhole fails if a manifest is lost, and tells the query of the gaps that may concern it.
func (a *Archive) checkWhole(ctx context.Context, q *history.Query, manifests []*manifest) error {
	if len(manifests) == 0 {
		return errors.Join(a.orphans(ctx, nil, "")...)
	}
	for _, m := range manifests {
		m.tellOfGaps(q)
	}
	var errs []error
	for _, source := range a.sources {
		if !slices.ContainsFunc(manifests, func(m *manifest) bool { return m.Source == source }) {
			errs = append(errs, a.orphans(ctx, manifests, source)...)
		}
	}
	return errors.Join(errs...)
}

// furthest returns how far any of some sources has archived each stream.
func furthest(manifests []*manifest) history.Marks {
	var all []history.Marks
	for _, m := range manifests {
		all = append(all, m.Offsets)
	}
	return history.Furthest(all...)
}

// topicsOf returns those of m's topics that a query chooses.
func (m *manifest) topicsOf(q *history.Query) map[string]bool {
	topics := map[string]bool{}
	for stream := range m.Offsets {
		if q.Topics(m.Source, stream.Topic) {
			topics[stream.Topic] = true
		}
	}
	return topics
}

var errEnough = errors.New("no more events are wanted")

// events yields those of one source. If its files are merged meanwhile, it goes on with a later manifest, which it leaves in m.
func (a *Archive) events(ctx context.Context, q *history.Query, m **manifest) iter.Seq2[*history.Event, error] {
	return func(yield func(*history.Event, error) bool) {
		for from := q.After.Sequences[(*m).ID]; ; {
			s := &scan{Archive: a, query: q, from: from, topics: (*m).topicsOf(q)}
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
					later[0].tellOfGaps(q)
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
