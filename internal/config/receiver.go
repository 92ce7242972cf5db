package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/source"
)

// A Receiver is a consumer whose table of processed events can be read.
type Receiver struct {
	reconcile.ReceiverOptions `yaml:",inline"`
	Access                    `yaml:",inline"`
	// Sources are those whose events it gets, or none for all.
	Sources []string `yaml:"sources"`
}

func (c *Config) checkReceivers(at *place) {
	if len(c.Receivers) > reconcile.MaxReceivers {
		at.fail(problem.New("there are %d receivers, and the limit is %d", len(c.Receivers), reconcile.MaxReceivers).WithFix("divide them among several files"))
	}
	for i := range c.Receivers {
		r, entry := &c.Receivers[i], at.index(i)
		if !memberName.MatchString(r.Name) {
			entry.key("name").fail(problem.New("a receiver's name cannot be %s", quote(r.Name)).WithFix("name its consumer group, such as `name: grading`"))
		} else if slices.ContainsFunc(c.Receivers[:i], func(other Receiver) bool { return other.Name == r.Name }) {
			entry.key("name").fail(problem.New("another receiver has the name %s", r.Name).WithFix("give each a name of its own"))
		}
		r.check(entry)
		r.Group, r.Table, r.Retain = cmp.Or(r.Group, r.Name), cmp.Or(r.Table, "processed_event"), cmp.Or(r.Retain, 30*24*time.Hour)
		if source.IsPattern(r.Table) {
			entry.key("table").fail(problem.New("a receiver's table cannot be a pattern").WithFix("name one table"))
		}
		for _, name := range r.Sources {
			if !slices.Contains(c.SourceNames(), name) {
				entry.key("sources").fail(problem.New("there is no source %s", quote(name)).WithFix("the nearest is %s", problem.Nearest(name, c.SourceNames())))
			}
		}
	}
	if c.Reconcile.Since = cmp.Or(c.Reconcile.Since, reconcile.DefaultWindow); len(c.Receivers) > 0 {
		c.Reconcile.Every = cmp.Or(c.Reconcile.Every, time.Hour)
	}
}

// SourceNames returns the names of all the sources.
func (c *Config) SourceNames() (names []string) {
	for _, s := range c.Sources {
		names = append(names, s.Name)
	}
	return names
}
