package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/transform"
)

// A Source is one database and the tables that are read from it.
type Source struct {
	Name   string `yaml:"name"`
	Access `yaml:",inline"`

	Mode         Mode          `yaml:"mode"`
	PollInterval time.Duration `yaml:"poll_interval"`
	Start        relay.Start   `yaml:"start"`      // may be empty
	OnInvalid    string        `yaml:"on_invalid"` // for the tables that have none
	// Publication and Slot name ready-made ones, on PostgreSQL.
	Publication string  `yaml:"publication"`
	Slot        string  `yaml:"slot"`
	Tables      []Table `yaml:"tables"`
}

// A Mode is how a source learns of new rows.
type Mode string

// The modes.
const (
	Log  Mode = "log"
	Poll Mode = "poll"
)

// A Table is one outbox table, all that match a pattern, or PostgreSQL's log messages with some prefix.
type Table struct {
	Name              string `yaml:"name"` // table or schema.table
	Messages          string `yaml:"messages"`
	transform.Options `yaml:",inline"`
	AfterPublish      relay.AfterPublish `yaml:"after_publish"`
	Retain            time.Duration      `yaml:"retain"`
	// Layouts maps a position in MySQL's binlog to the names of the columns, in order, from there on.
	Layouts map[string][]string `yaml:"layouts"`
}

// Entry returns the name or the prefix.
func (t Table) Entry() string { return cmp.Or(t.Name, t.Messages) }

var (
	sourceName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,49}$`)
	slotName   = regexp.MustCompile(`^[a-z0-9_]{0,63}$`)
)

func (s *Source) check(at *place) {
	if s.Name == "" {
		at.key("name").fail(problem.New("the source has no name").WithFix("add one, such as `name: order-service`"))
	} else if !sourceName.MatchString(s.Name) {
		at.key("name").fail(problem.New("a source's name cannot be %s", quote(s.Name)).
			WithFix("use at most 50 lower-case letters, digits, - and _, starting with a letter or digit"))
	}
	s.Access.check(at)
	if s.Start != "" {
		choose(at.key("start"), &s.Start, relay.StartExisting, relay.StartNow)
	}
	if s.OnInvalid != "" {
		choose(at.key("on_invalid"), &s.OnInvalid, transform.DeadLetterInvalid, transform.StopOnInvalid)
	}
	s.checkMode(at)

	s.onlyFor(Postgres, at.key("publication"), s.Publication != "")
	s.onlyFor(Postgres, at.key("slot"), s.Slot != "")
	if !slotName.MatchString(s.Slot) {
		at.key("slot").fail(problem.New("a slot's name cannot be %s", quote(s.Slot)).
			WithFix("use at most 63 lower-case letters, digits and _"))
	}
	s.checkTables(at.key("tables"))
}

func (s *Source) checkMode(at *place) {
	s.Mode = cmp.Or(s.Mode, Log)
	choose(at.key("mode"), &s.Mode, Log, Poll)
	s.onlyIn(Poll, at.key("poll_interval"), s.PollInterval != 0)
	s.onlyIn(Log, at.key("publication"), s.Publication != "")
	s.onlyIn(Log, at.key("slot"), s.Slot != "")
	s.PollInterval = cmp.Or(s.PollInterval, relay.DefaultPollInterval)
	if s.Mode == Poll && s.Start == relay.StartNow {
		at.key("start").fail(problem.New("a source that polls publishes every unmarked row, so it cannot start now").
			WithFix("remove start, and first mark or delete the rows that are to be skipped"))
	}
}

func (s *Source) onlyIn(mode Mode, at *place, isSet bool) {
	if isSet && s.Mode != mode {
		at.fail(problem.New("%s is only for `mode: %s`", at.name, mode).WithFix("remove it, or change the source's mode"))
	}
}

func (s *Source) onlyFor(driver Driver, at *place, isSet bool) {
	if isSet && s.Driver() != "" && s.Driver() != driver {
		at.fail(problem.New("%s is only for a %s:// source", at.name, driver).WithFix("remove it"))
	}
}

func (s *Source) checkTables(at *place) {
	if len(s.Tables) == 0 {
		at.fail(problem.New("the source has no tables").WithFix("add `tables: [{name: domain_event}]` with your outbox table's name"))
	}
	firstUse := map[string]*place{}
	for i := range s.Tables {
		t, name := &s.Tables[i], at.index(i).key("name")
		switch first := firstUse[t.Entry()]; {
		case strings.TrimSpace(t.Entry()) == "":
			name.fail(problem.New("the table has no name").WithFix("add `name: TABLE` or `name: SCHEMA.TABLE`"))
		case first != nil:
			name.fail(problem.New("the table %s is already on line %d", quote(t.Entry()), first.line()).WithFix("list it once"))
		case source.IsPattern(t.Name) && source.CheckPattern(t.Name) != nil:
			name.fail(problem.New("the pattern %s has a [ that is not closed", quote(t.Name)).WithFix("write one such as task_* or task_[0-9][0-9]"))
		default:
			firstUse[t.Entry()] = name
		}
		s.checkTable(at.index(i), t)
	}
}

func (s *Source) checkTable(at *place, t *Table) {
	for path, bad := range t.Problems() {
		option := at
		for step := range strings.SplitSeq(path, ".") {
			if i, err := strconv.Atoi(step); err == nil {
				option = option.index(i)
			} else {
				option = option.key(step)
			}
		}
		option.fail(bad)
	}
	t.OnInvalid = cmp.Or(t.OnInvalid, s.OnInvalid)
	s.checkCleanup(at, t)
	if t.Messages != "" {
		s.checkMessages(at.key("messages"), t)
	}
	s.onlyFor(MySQL, at.key("layouts"), len(t.Layouts) > 0)
	checkLayouts(at.key("layouts"), t.Layouts)
}

func (s *Source) checkCleanup(at *place, t *Table) {
	if s.Mode == Poll {
		t.AfterPublish = cmp.Or(t.AfterPublish, relay.Mark)
	}
	t.AfterPublish = cmp.Or(t.AfterPublish, relay.Keep)
	choose(at.key("after_publish"), &t.AfterPublish, relay.Keep, relay.Mark, relay.Delete)
	if s.Mode == Poll && t.AfterPublish == relay.Keep {
		at.key("after_publish").fail(problem.New("a source that polls cannot keep rows as they are: it would publish them again").WithFix("write mark or delete"))
	}
	if t.Retain > 0 && t.AfterPublish != relay.Mark {
		at.key("retain").fail(problem.New("retain is how long a marked row stays, and rows are not marked").WithFix("add `after_publish: mark`, or remove retain"))
	}
}

func (s *Source) checkMessages(at *place, t *Table) {
	s.onlyFor(Postgres, at, true)
	s.onlyIn(Log, at, true)
	switch {
	case t.Name != "":
		at.fail(problem.New("the entry has both a name and messages").WithFix("make them two entries"))
	case source.IsPattern(t.Messages):
		at.fail(problem.New("messages takes one prefix, and no pattern").WithFix("list each prefix in an entry of its own"))
	case t.AfterPublish != relay.Keep:
		at.fail(problem.New("messages leave no row to %s", t.AfterPublish).WithFix("remove after_publish"))
	}
}

func checkLayouts(at *place, layouts map[string][]string) {
	for _, position := range slices.Sorted(maps.Keys(layouts)) {
		columns := layouts[position]
		distinct := slices.Compact(slices.Sorted(slices.Values(columns)))
		if len(columns) == 0 || len(distinct) < len(columns) || distinct[0] == "" {
			at.key(position).fail(problem.New("the layout at %s does not name each column once", quote(position)).
				WithFix("list the table's columns in the order that they have from that position on"))
		}
	}
}
