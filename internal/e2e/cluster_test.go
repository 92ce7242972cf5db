package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/testenv"
)

// inCluster has the scenario's instances share its sources, of which it gets some more.
func (s *scenario) inCluster(more int) (sources []*scenario) {
	s.top += "cluster: " + s.name + "\n"
	for range more {
		s.others = append(s.others, newScenario(s.T, s.server))
	}
	return append([]*scenario{s}, s.others...)
}

// join starts another instance, with the configuration as it is now.
func (s *scenario) join() *testenv.CDC {
	s.Helper()
	cdc := s.newCDC()
	check(s.T, cdc.Start(s.patient()))
	return cdc
}

// awaitShares waits until the instances run that many sources, in any order.
func (s *scenario) awaitShares(want string, instances ...*testenv.CDC) {
	s.Helper()
	s.eventually("the shares "+want, func() bool {
		var shares []int
		for _, cdc := range instances {
			shares = append(shares, len(cdc.Streaming(s.Context())))
		}
		return fmt.Sprint(slices.Sorted(slices.Values(shares))) == want
	})
}

func (s *scenario) awaitStatus(path, want string) {
	s.Helper()
	s.eventually("`cdc status` to have "+want+" at "+path, func() bool {
		result, err := s.cdc.Command(s.patient(), "", "status", "--json")
		return err == nil && strings.Contains(gjson.Get(result.Stdout, path).Raw, want)
	})
}

func TestInstancesShareTheSources(t *testing.T) {
	onEach(t, func(s *scenario) {
		sources, written := s.inCluster(3), 0
		write := func() {
			for _, source := range sources {
				source.insert(written+1, written+10)
			}
			written += 10
			for _, source := range sources {
				source.wantPublished(span(1, written))
			}
		}
		contains(s.T, s.command(1, "status"), "unowned", "start `cdc run`", "No instances")
		s.start()
		write()

		second := s.join()
		s.awaitShares("[2 2]", s.cdc, second)
		equal(s.T, "the sources that a second instance disturbed", strings.Count(s.logged(), "handing the source over"), 2)
		third := s.join()
		s.awaitShares("[1 1 2]", s.cdc, second, third)
		write()
		s.awaitStatus("sources.#.state", `["streaming","streaming","streaming","streaming"]`)
		contains(s.T, s.command(0, "status"), "3 instances in the cluster "+s.name)

		check(s.T, third.Freeze()) // on PostgreSQL it keeps its slots
		write()
		s.awaitShares("[2 2]", s.cdc, second)
		check(s.T, third.Thaw())
		s.awaitShares("[1 1 2]", s.cdc, second, third)
		write()

		second.Kill()
		write()
		check(s.T, third.Stop(s.patient()))
		s.awaitShares("[4]", s.cdc)
		write()
	})
}

func TestLoneInstanceTakesItsOwnPlace(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedMySQL(t))
	s.inCluster(0)
	s.start()
	s.cdc.Kill()
	s.start()
	s.insert(1, 2)
	s.wantPublished(span(1, 2))
	replaced := regexp.MustCompile("joins group " + s.name + ` in \w+ state. Replacing previously mapped member`)
	equal(t, "whether the broker gave it its former self's place", replaced.MatchString(s.kafka.Node(0).Log()), true)
}

func lineWith(text, phrase string) string {
	for line := range strings.Lines(text) {
		if strings.Contains(line, phrase) {
			return line
		}
	}
	return ""
}

func TestRollingRestartOntoAnotherConfiguration(t *testing.T) {
	onEach(t, func(s *scenario) {
		s.inCluster(0)
		s.createOutbox("added")
		s.exec(s.insertSQL("added", 1, 5))
		instances := []*testenv.CDC{s.join(), s.join()}
		s.tables += ", {name: added, topic: " + s.name + ".added}"
		newcomer := newScenario(s.T, s.server)
		s.others = append(s.others, newcomer)
		newcomer.insert(1, 5)

		stop, written := make(chan struct{}), make(chan int)
		go func() {
			for n := 0; ; n += 10 {
				select {
				case <-stop:
					written <- n
					return
				default:
				}
				if _, err := s.db.ExecContext(s.Context(), s.insertSQL("domain_event", n+1, n+10)+s.pick("; SELECT pg_sleep(0.02)", "; DO SLEEP(0.02)")); err != nil {
					return // the test has ended, or will fail
				}
			}
		}()
		for _, cdc := range instances {
			check(s.T, cdc.Stop(s.patient()))
			check(s.T, cdc.Configure(s.config()))
			check(s.T, cdc.Start(s.patient()))
		}
		s.awaitShares("[1 1]", instances...)
		close(stop)
		s.wantPublished(span(1, <-written))
		newcomer.wantPublished(span(1, 5))
		equal(s.T, "the added table's events", spans(numbers(s.records(s.name+".added"))), "1-5")
	})
}

func TestBrokenNewcomerTakesNothingAway(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	sources := s.inCluster(2)
	s.start()
	for _, source := range sources[1:] {
		source.tables = "{name: missing}"
	}
	broken := s.newCDC()
	check(t, broken.Launch())
	s.awaitShares("[1 2]", s.cdc, broken)
	equal(t, "the newcomer's share", fmt.Sprint(broken.Streaming(t.Context())), fmt.Sprint([]string{s.name}))
	s.awaitStatus("instances.#.problems", "missing")
}

func TestSourceLeavesAnOwnerThatCannotReachItsDatabase(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedMySQL(t))
	s.inCluster(0)
	link, err := testenv.StartProxy(s.address)
	check(t, err)
	t.Cleanup(func() { check(t, link.Close()) })
	s.address = link.Addr()
	s.start()
	s.address = s.server.Addr()
	s.join()
	link.Down()
	s.insert(1, 3)
	s.wantPublished(span(1, 3))
	s.awaitStatus("instances.#.problems", s.name)

	check(t, link.Heal())
	s.eventually("the first to stand by", func() bool { return s.cdc.States(t.Context())[s.name] == "standby" })
}
