package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
)

// searchFlags select events, for find and replay alike.
type searchFlags struct {
	command                *cobra.Command
	id, key                string
	types, sources, topics []string
	since, until           timeFlag
}

var searchFlagNames = []string{"id", "type", "key", "since", "until", "source", "topic"}

func (f *searchFlags) addTo(command *cobra.Command) {
	f.command, f.until.end = command, true
	flags := command.Flags()
	flags.StringVar(&f.id, "id", "", "only the event with this `ID`")
	flags.StringSliceVar(&f.types, "type", nil, "only events of this `TYPE`")
	flags.StringVar(&f.key, "key", "", "only events with this `KEY`")
	flags.Var(&f.since, "since", "only events that happened from then on: "+momentUsage)
	flags.Var(&f.until, "until", "only events that happened before then; a date includes its day")
	flags.StringSliceVar(&f.sources, "source", nil, sourceUsage)
	flags.StringSliceVar(&f.topics, "topic", nil, "only the records of this `TOPIC`, which may be a route's")
}

// String spells the selection as it was typed.
func (f *searchFlags) String() string {
	var words []string
	for _, name := range searchFlagNames {
		if flag := f.command.Flag(name); flag.Changed {
			words = append(words, fmt.Sprintf("--%s %q", name, strings.Trim(flag.Value.String(), "[]")))
		}
	}
	return strings.Join(words, " ")
}

// search loads the configuration, and returns the query that the flags stand for.
func (a *app) search(f *searchFlags) (*setup, history.Query, error) {
	q := history.Query{ID: strings.TrimSpace(f.id), Types: f.types, Since: f.since.Time, Until: f.until.Time}
	for _, name := range searchFlagNames { // as from a variable that is not set, which must not select everything
		if flag := f.command.Flag(name); flag.Changed && name != "key" && strings.Trim(flag.Value.String(), "[] ") == "" {
			return nil, q, exit{exitUsage, problem.New("--%s is empty", name).WithFix("give it a value, or leave it out")}
		}
	}
	if f.command.Flag("key").Changed {
		q.Key = &f.key
	}
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return nil, q, exit{exitUsage, problem.New("--since is not before --until").WithFix("swap them: a longer duration lies further back")}
	}
	s, err := a.load(f.sources...)
	if err != nil {
		return nil, q, err
	}
	if p := s.Sink.NeedsKafka("cdc " + f.command.Name()); p != nil {
		return nil, q, exit{exitUsage, p}
	}
	q.Gap = func(p *problem.Problem) { printProblems(a.stderr, "warning", []*problem.Problem{p}) }
	if q.Topics = s.eventTopics(f.sources); len(f.topics) > 0 {
		q.Topics = func(_, topic string) bool { return slices.Contains(f.topics, topic) }
	}
	return s, q, nil
}

// eventTopics chooses the topics in which each event of some sources, or with none of all, is once. What only
// routes lead to has copies. An archive also has the topics of sources and templates that are gone.
func (s *setup) eventTopics(names []string) func(archivedBy, topic string) bool {
	var chosen []config.Source
	for _, src := range s.Sources {
		src.Tables = slices.Clone(src.Tables)
		for i := range src.Tables {
			src.Tables[i].Routes = nil
		}
		if len(names) == 0 || slices.Contains(names, src.Name) {
			chosen = append(chosen, src)
		}
	}
	isChosen, isAny := topicMatcher(chosen, false), sync.OnceValue(func() func(string) bool { return topicMatcher(s.Sources, false) })
	return func(archivedBy, topic string) bool {
		inChosenArchive := archivedBy != "" && (len(names) == 0 || slices.Contains(names, archivedBy))
		return isChosen(topic) || inChosenArchive && !isAny()(topic)
	}
}
