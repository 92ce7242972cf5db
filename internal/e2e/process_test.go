package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

// newCDC returns another instance with the scenario's configuration as it is now.
func (s *scenario) newCDC() *testenv.CDC { return s.instanceOf(sharedBinary(s.T)) }

func (s *scenario) instanceOf(binary *testenv.Binary) *testenv.CDC {
	s.Helper()
	cdc, err := binary.New(s.config())
	check(s.T, err)
	s.Cleanup(func() {
		cdc.Kill()
		if log := cdc.Log(); strings.Contains(log, password) || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic: ") {
			s.Errorf("cdc logged a password, a race or a panic:\n%s", log)
		} else if s.Failed() && log != "" {
			s.Logf("cdc's log ends:\n%s", log[max(0, len(log)-6000):])
		}
		check(s.T, cdc.Close())
	})
	return cdc
}

// patience is generous, as many tests run at once.
const patience = 2 * time.Minute

// patient returns a context for one wait.
func (s *scenario) patient() context.Context {
	limit := patience
	if deadline, ok := s.Deadline(); ok { // fail with cdc's log, before go test panics without it
		limit = min(limit, time.Until(deadline)-5*time.Second)
	}
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	s.Cleanup(cancel)
	return ctx
}

// launch starts cdc, and does not wait for it.
func (s *scenario) launch() {
	s.Helper()
	check(s.T, s.cdc.Configure(s.config()))
	s.logStart = len(s.cdc.Log())
	check(s.T, s.cdc.Launch())
}

// start starts cdc, and waits until it is ready.
func (s *scenario) start() {
	s.Helper()
	s.launch()
	s.eventually("cdc to be ready", func() bool {
		if !s.cdc.Running() {
			s.Fatal("cdc has exited")
		}
		status, _, _ := s.cdc.Get(s.Context(), "/readyz")
		return status == http.StatusOK
	})
}

// stop ends cdc with SIGTERM.
func (s *scenario) stop() {
	s.Helper()
	check(s.T, s.cdc.Stop(s.patient()))
	s.wantExit(0)
}

func (s *scenario) wantExit(want int) {
	s.Helper()
	status, err := s.cdc.Wait(s.patient())
	check(s.T, err)
	equal(s.T, "cdc's exit status", status, want)
}

// wantStop waits for cdc to give up, with a message that has all the phrases.
func (s *scenario) wantStop(phrases ...string) {
	s.Helper()
	s.wantExit(1)
	contains(s.T, s.logged(), append(phrases, "source stopped")...)
}

// logged returns the text of the latest run's log: its JSON values, unescaped.
func (s *scenario) logged() string {
	var text strings.Builder
	for line := range strings.Lines(s.cdc.Log()[s.logStart:]) {
		var entry map[string]any
		if json.Unmarshal([]byte(line), &entry) != nil {
			text.WriteString(line)
		}
		for _, value := range entry {
			if value, ok := value.(string); ok {
				text.WriteString(value + "\n")
			}
		}
	}
	return text.String()
}

func (s *scenario) awaitLog(phrase string) {
	s.Helper()
	s.eventually("cdc to log "+phrase, func() bool { return strings.Contains(s.logged(), phrase) })
}

// command runs cdc with no input, and returns all that it printed.
func (s *scenario) command(wantStatus int, args ...string) string {
	s.Helper()
	return s.answering("", wantStatus, args...)
}

func (s *scenario) answering(stdin string, wantStatus int, args ...string) string {
	s.Helper()
	check(s.T, s.cdc.Configure(s.config()))
	result, err := s.cdc.Command(s.patient(), stdin, args...)
	output := result.Stdout + result.Stderr
	if err != nil || result.Status != wantStatus || strings.Contains(output, password) {
		s.Fatalf("cdc %s: want status %d and no password, got %d (%v):\n%s", strings.Join(args, " "), wantStatus, result.Status, err, output)
	}
	return output
}

// reset runs `cdc checkpoint reset --from`.
func (s *scenario) reset(from string) {
	s.Helper()
	s.command(0, "checkpoint", "reset", s.name, "--from", from, "--yes")
}

// position returns the place in the log that `cdc checkpoint show` gives.
func (s *scenario) position() string {
	s.Helper()
	var shown []struct{ Position string }
	check(s.T, json.Unmarshal([]byte(s.command(0, "checkpoint", "show", s.name, "--json")), &shown))
	return shown[0].Position
}

// eventually fails the test unless the condition comes to hold.
func (s *scenario) eventually(what string, condition func() bool) {
	s.Helper()
	for ctx, began := s.patient(), time.Now(); !condition(); {
		select {
		case <-ctx.Done():
			s.Fatal("gave up waiting for", what)
		case <-time.After(min(50*time.Millisecond+time.Since(began)/10, 500*time.Millisecond)): // many conditions run a command
		}
	}
}
