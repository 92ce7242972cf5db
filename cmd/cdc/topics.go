package main

import (
	"slices"
	"sync"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/sink"
)

// A matcher picks topics by their names, since a template can lead to any number of them.
type matcher = func(topic string) bool

func anyOf(matchers []matcher) matcher {
	return func(topic string) bool {
		return slices.ContainsFunc(matchers, func(matches matcher) bool { return matches(topic) })
	}
}

// publishedBy matches the topics of some sources' events, with those of their routes.
func publishedBy(sources ...config.Source) matcher {
	var matchers []matcher
	for _, src := range sources {
		for _, t := range src.Tables {
			matchers = append(matchers, t.TopicMatcher(src.Name))
		}
	}
	return anyOf(matchers)
}

func deadLettersOf(sources []config.Source) matcher {
	return func(topic string) bool {
		return slices.ContainsFunc(sources, func(src config.Source) bool { return topic == sink.DeadLetterTopic(src.Name) })
	}
}

// eventTopics chooses the topics in which each event of some sources, or with none of all, is once. What only
// routes lead to has copies. An archive also has the topics of sources and templates that are gone.
func (s *setup) eventTopics(names []string) func(archivedBy, topic string) bool {
	isChosen := publishedBy(withoutRoutes(choose(s.Sources, names))...)
	// The console asks for this for each source, and matching all sources for each would be quadratic.
	configured := sync.OnceValue(func() matcher { return publishedBy(s.Sources...) })
	return func(archivedBy, topic string) bool {
		return isChosen(topic) || archivedBy != "" && selects(names, archivedBy) && !configured()(topic)
	}
}

func withoutRoutes(sources []config.Source) (bare []config.Source) {
	for _, src := range sources {
		src.Tables = slices.Clone(src.Tables)
		for i := range src.Tables {
			src.Tables[i].Routes = nil
		}
		bare = append(bare, src)
	}
	return bare
}
