package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink/kafka"
)

// Status is what a cluster is doing.
type Status struct {
	Cluster     string     `json:"cluster"`
	Rebalancing bool       `json:"rebalancing"`
	Instances   []Instance `json:"instances"`
	Sources     []Source   `json:"sources"`
}

// An Instance is a running cdc.
type Instance struct {
	Name    string `json:"name"`
	Sources int    `json:"sources"` // how many it owns
	// Problems has what keeps it from running some of the sources that it lists, by their names.
	Problems map[string]*problem.Problem `json:"problems,omitempty"`
}

// A Source is what its owner last said of it.
type Source struct {
	relay.Status
	Owner    string    `json:"owner,omitempty"`
	Reported time.Time `json:"reported,omitzero"`
}

// Unowned is the state of a source that no instance is running.
const Unowned relay.State = "unowned"

// report stores the status of this instance's sources where Describe finds it.
func (m *Member) report(ctx context.Context, service *relay.Service) error {
	reports := map[string]string{}
	for _, status := range service.Statuses() {
		if status.Owned {
			reports[status.Source] = Source{status, m.instance, time.Now()}.encode()
		}
	}
	if len(reports) == 0 {
		return nil
	}
	return m.group.Report(ctx, reports)
}

// encode leaves out as much as it must to fit a report.
func (s Source) encode() string {
	for {
		text, _ := json.Marshal(s) // nothing in it can fail
		switch {
		case len(text) <= kafka.MaxReport:
			return string(text)
		case len(s.Warnings) > 0:
			s.Warnings = s.Warnings[:len(s.Warnings)-1]
		default:
			s.Problem = abridged(s.Problem)
		}
	}
}

// abridged fits a report even if each character takes the six bytes of an escape.
func abridged(p *problem.Problem) *problem.Problem {
	if p == nil {
		return nil
	}
	return &problem.Problem{Cause: fmt.Sprintf("%.*s", kafka.MaxReport/16, p.Cause), Fix: fmt.Sprintf("%.*s", kafka.MaxReport/16, p.Fix)}
}

// noteOf returns the problems of the sources that are stuck on this instance. A report takes owning one, and its topic.
func (m *Member) noteOf(service *relay.Service) []byte {
	const most = 200 // the whole group has to fit one record
	problems := map[string]*problem.Problem{}
	for _, status := range service.Statuses() {
		stuck := status.Ailing || status.State == relay.Stopped || m.Holds(func() bool { return m.bySource[status.Source] == nil })
		if stuck && status.Problem != nil && len(problems) < most {
			problems[status.Source] = status.Problem
		}
	}
	note, _ := json.Marshal(problems) // nothing in it can fail
	return note
}

// Describe implements Cluster.
func (g Group) Describe(ctx context.Context, expected []string) (Status, error) {
	group := g.Store.Group(g.Name, "")
	defer group.Close()
	roster, err := group.Describe(ctx)
	for began := time.Now(); err == nil && roster.Rebalancing && time.Since(began) < time.Second; { // most are over by then
		time.Sleep(100 * time.Millisecond)
		roster, err = group.Describe(ctx)
	}
	return statusOf(g.Name, roster, expected), err
}

func statusOf(name string, roster kafka.Roster, expected []string) Status {
	status := Status{Cluster: name, Rebalancing: roster.Rebalancing, Instances: []Instance{}}
	owners, problems, ownersProblems := map[string]string{}, map[string]*problem.Problem{}, map[string]*problem.Problem{}
	for _, member := range roster.Members {
		instance := Instance{Name: member.Instance, Sources: len(member.Owned)}
		_ = json.Unmarshal(member.Note, &instance.Problems) // there is none during a rebalance
		maps.Copy(problems, instance.Problems)
		for _, source := range member.Owned {
			owners[source], ownersProblems[source] = member.Instance, instance.Problems[source]
		}
		status.Instances, expected = append(status.Instances, instance), slices.Concat(expected, member.Sources)
	}
	expected = slices.AppendSeq(slices.Clone(expected), maps.Keys(problems))
	slices.Sort(expected)

	for _, source := range slices.Compact(expected) {
		var last Source
		_ = json.Unmarshal([]byte(roster.Reports[source]), &last) // there may be none
		owner := owners[source]
		if roster.Rebalancing && slices.ContainsFunc(status.Instances, func(i Instance) bool { return i.Name == last.Owner }) {
			owner = last.Owner // sources go on through a rebalance
		}
		switch {
		case owner == "":
			last = Source{Status: relay.Status{State: Unowned, Problem: cmp.Or(problems[source], nobodyRuns)}}
		case owner != last.Owner && ownersProblems[source] != nil:
			last = Source{Status: relay.Status{State: relay.Stopped, Problem: ownersProblems[source]}, Owner: owner}
		case owner != last.Owner:
			last = Source{Status: relay.Status{State: relay.Starting}, Owner: owner}
		}
		last.Source = source
		status.Sources = append(status.Sources, last)
	}
	return status
}

var nobodyRuns = problem.New("no instance of the cluster is running the source").WithFix("start `cdc run` with a configuration that lists it")
