package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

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

func (f *searchFlags) addTo(command *cobra.Command) {
	f.command, f.until.end = command, true
	flags := command.Flags()
	flags.StringVar(&f.id, "id", "", "only the event with this `ID`")
	flags.StringSliceVar(&f.types, "type", nil, "only events of this `TYPE`")
	flags.StringVar(&f.key, "key", "", "only events with this `KEY`")
	flags.Var(&f.since, "since", "only events from then on: "+timeUsage)
	flags.Var(&f.until, "until", "only events before then; a date includes its day")
	flags.StringSliceVar(&f.topics, "topic", nil, "only the records of this `TOPIC`, which may be a route's")
	addSourceFlag(command, &f.sources)
}

// String spells the selection as it was typed. An interrupted replay is stored under it, so its form must not change.
func (f *searchFlags) String() string {
	var words []string
	for _, name := range []string{"id", "type", "key", "since", "until", "source", "topic"} {
		if flag := f.command.Flag(name); flag.Changed {
			words = append(words, fmt.Sprintf("--%s %q", name, typedValue(flag)))
		}
	}
	return strings.Join(words, " ")
}

// search loads the configuration, and returns the query that the flags stand for.
func (a *app) search(f *searchFlags) (*setup, history.Query, error) {
	if !f.until.IsZero() && !f.since.Before(f.until.Time) {
		return nil, history.Query{}, misuse(problem.New("--since is not before --until").WithFix("swap them: a longer duration lies further back"))
	}
	if len(f.sources) > 0 && len(f.topics) > 0 {
		return nil, history.Query{}, misuse(problem.New("--source and --topic both say which topics are meant").WithFix("leave one out"))
	}
	s, err := a.load(f.sources...)
	if err != nil {
		return nil, history.Query{}, err
	}
	q := history.Query{
		ID: strings.TrimSpace(f.id), Types: f.types, Since: f.since.Time, Until: f.until.Time, Topics: s.eventTopics(f.sources),
		Gap: func(p *problem.Problem) { printProblems(a.stderr, "warning", p) },
	}
	if f.command.Flag("key").Changed {
		q.Key = &f.key
	}
	if len(f.topics) > 0 {
		q.Topics = func(_, topic string) bool { return slices.Contains(f.topics, topic) }
	}
	return s, q, s.needKafka(f.command.CommandPath())
}
