package e2e

import (
	"encoding/json"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

// These are the mistakes that it takes a server to notice. The tests of cmd/cdc have the others.
func TestEachCommandGivesTheFixForAMistake(t *testing.T) {
	const (
		useDatabase = "check, preview, reconcile, trace 1, checkpoint reset SOURCE --from now --yes"
		useBroker   = "check, status, tail, checkpoint show, dlq list, reconcile, trace 1, find, replay --to copy --yes, remove SOURCE --yes"
	)
	for _, tt := range []struct {
		name     string
		make     func(*scenario)
		commands string
		status   int
		fix      string
	}{
		{"wrong password", changePassword, useDatabase, 1, "password"},
		{"wrong port", func(s *scenario) { s.address = closedAddress(s.T) }, useDatabase, 1, "url"},
		{"missing table", func(s *scenario) { s.tables = "{name: domain_events}" }, useDatabase, 1, "the nearest is"},
		{"broker down", func(s *scenario) { s.brokers = []string{closedAddress(s.T)} }, useBroker, 1, "sink.kafka.brokers"},
		{"port taken", takeConsolePort, "run", 1, "http.listen"},
		{"misspelt source", func(*scenario) {}, "status shoq, tail shoq, dlq list --source shoq", 2, "name one of shop"},
		{"not run yet", func(*scenario) {}, "status", 1, "start `cdc run`"},
		{"no terminal", func(*scenario) {}, "remove SOURCE, checkpoint reset SOURCE --from now", 1, "add --yes"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			onEach(t, func(s *scenario) {
				tt.make(s)
				for command := range strings.SplitSeq(strings.ReplaceAll(tt.commands, "SOURCE", s.name), ", ") {
					began := time.Now()
					output := s.command(tt.status, strings.Fields(command)...)
					s.Logf("cdc %s took %.1f s:\n%s", command, time.Since(began).Seconds(), output)
					_, fix, _ := strings.Cut(output, " fix: ")
					contains(s.T, fix, tt.fix)
				}
			})
		})
	}
}

func changePassword(s *scenario) {
	s.exec(s.pick("ALTER ROLE "+s.name+" PASSWORD 'other'", "ALTER USER "+s.name+" IDENTIFIED BY 'other'"))
}

func takeConsolePort(s *scenario) {
	listener, err := net.Listen("tcp", s.cdc.Addr())
	check(s.T, err)
	s.Cleanup(func() { _ = listener.Close() })
}

func TestJSONBeforeTheFirstRun(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.top = "archive: {url: file://" + t.TempDir() + "}\n"
	for _, tt := range []struct {
		command       string
		status, lines int
		note          string
	}{
		{"check", 0, 1, ""},
		{"status", 1, 1, ""},
		{"checkpoint show", 0, 1, ""},
		{"archive verify", 1, 1, ""},
		{"reconcile", 0, 1, ""},
		{"replay --to " + s.name + ".copy", 0, 1, ""},
		{"preview", 0, 0, "no rows"},
		{"find", 0, 0, "No events."},
		{"dlq list", 0, 0, "No dead letters."},
		{"dlq retry --all", 0, 0, "No dead letters."},
		{"dlq discard --all", 0, 0, "No dead letters."},
		{"trace 1", 1, 0, "no table, topic or dead letter"},
	} {
		result := s.streams(tt.command + " --json")
		equal(t, "the status of "+tt.command+", which said "+result.Stderr, result.Status, tt.status)
		equal(t, "the lines of "+tt.command, strings.Count(result.Stdout, "\n"), tt.lines)
		equal(t, "whether this is JSON: "+result.Stdout, result.Stdout == "" || json.Valid([]byte(result.Stdout)), true)
		contains(t, result.Stderr, tt.note)
	}
}

// streams runs a command, and keeps its output apart from its messages.
func (s *scenario) streams(command string) testenv.Result {
	s.Helper()
	check(s.T, s.cdc.Configure(s.config()))
	result, err := s.cdc.Command(s.patient(), "", strings.Fields(command)...)
	check(s.T, err)
	return result
}

func TestDiscardAsksOnceForAllSources(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.others = []*scenario{newScenario(t, sharedPostgres(t))}
	s.start()
	for _, source := range []*scenario{s, s.others[0]} {
		source.exec("INSERT INTO domain_event (event_type, payload) VALUES (NULL, '{}')")
	}
	letters := func() int { return strings.Count(s.streams("dlq list --json").Stdout, "\n") }
	s.eventually("two dead letters", func() bool { return letters() == 2 })

	contains(t, s.answering("n\n", 1, "dlq", "discard", "--all"), "discard 2 dead letters", "nothing was changed")
	equal(t, "the letters after a no", letters(), 2)
	s.answering("y\n", 0, "dlq", "discard", "--all")
	equal(t, "the letters after a yes", letters(), 0)
}
