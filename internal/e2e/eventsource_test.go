package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/eventsource"
	"github.com/cdc/cdc/sdk/outbox"
)

type seen struct{ Numbers []int }

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func (s *scenario) snapshots() *eventsource.Snapshots {
	open := map[bool]func(context.Context, *sql.DB) (*eventsource.Snapshots, error){true: eventsource.PostgresSnapshots, false: eventsource.MySQLSnapshots}[s.postgres]
	snapshots, err := open(s.Context(), s.db)
	check(s.T, err)
	return snapshots
}

// loader returns a function that spells the state of the key "k" at a time, and how many events that took to fold.
func (s *scenario) loader(source eventsource.Source, version string) func(at time.Time) string {
	folded := 0
	l, err := eventsource.New(source, func(state *seen, e event.Event) error {
		var p numbered
		err := json.Unmarshal(e.Payload, &p)
		state.Numbers, folded = append(state.Numbers, p.N), folded+1
		return err
	}, eventsource.Options{Name: fmt.Sprintf("%T", source), Snapshots: s.snapshots(), Every: 120, Version: version})
	check(s.T, err)
	return func(at time.Time) string {
		folded = 0
		result, err := l.LoadAt(s.patient(), "k", at)
		check(s.T, err)
		return fmt.Sprint(spans(result.State.Numbers), " in ", folded)
	}
}

func TestEventsFoldIntoStates(t *testing.T) {
	onEach(t, func(s *scenario) {
		box := s.useLibraryTable(outbox.Options{})
		s.top = fmt.Sprintf("archive: {url: %q, flush_every: 300ms}\n", s.TempDir())
		s.Cleanup(s.cdc.Kill) // before its folder is removed
		s.start()
		write := func(tx *sql.Tx, key string, ns ...int) {
			for _, n := range ns {
				id := fmt.Sprintf("%08d-0000-7000-8000-%012x", n, key)
				_, err := box.Append(s.Context(), tx, outbox.Event{ID: id, Type: "t", Key: key, Time: noon.Add(time.Duration(n) * time.Hour), Payload: numbered{n}})
				check(s.T, err)
			}
		}
		s.inTransaction(func(tx *sql.Tx) { write(tx, "k", span(1, 250)...); write(tx, "K", 999) })
		s.take(s.topic(), 251)
		table := eventsource.MySQLTable(s.db, eventsource.TableOptions{})
		if s.postgres {
			table = eventsource.PostgresTable(s.db, eventsource.TableOptions{})
		}
		sources := []eventsource.Source{table, eventsource.History{URL: "http://" + s.cdc.Addr(), Source: s.name}}
		for _, source := range sources {
			load := s.loader(source, "")
			equal(s.T, "the first load", load(time.Time{}), "1-250 in 250")
			equal(s.T, "the second", load(time.Time{}), "1-250 in 10")
			equal(s.T, "an earlier state", load(noon.Add(130*time.Hour)), "1-130 in 10")
			equal(s.T, "one before any snapshot", load(noon.Add(119*time.Hour)), "1-119 in 119")
			equal(s.T, "a changed fold's", s.loader(source, "2")(time.Time{}), "1-250 in 250")
		}
		s.inTransaction(func(late *sql.Tx) { // which has a lower id than the next snapshot's last event
			write(late, "k", 400)
			s.inTransaction(func(tx *sql.Tx) { write(tx, "k", append(span(251, 361), 3)...) })
			equal(s.T, "the state with a repeat", s.loader(table, "2")(time.Time{}), "1-361 in 121")
		})
		s.take(s.topic(), 364)
		equal(s.T, "the state with a late commit", s.loader(table, "2")(time.Time{}), "1-250 400 251-361 in 362")
		s.eventually("the archive", func() bool { _, tiers := s.find(); return !strings.Contains(tiers, "hot") })
		equal(s.T, "the history's state", s.loader(sources[1], "2")(time.Time{}), "1-361 400 in 122")

		s.exec("DELETE FROM event_snapshot WHERE events = 120")
		equal(s.T, "the state after a snapshot was deleted", s.loader(table, "2")(time.Time{}), "1-250 400 251-361 in 362")
	})
}

func TestEventsWithoutIDsAreNotAppliedAgainAfterASnapshot(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	load := s.loader(eventsource.Func(func(context.Context, string) iter.Seq2[event.Event, error] {
		return func(yield func(event.Event, error) bool) {
			for _, n := range span(1, 130) {
				if !yield(event.Event{Timestamp: noon, Payload: numberedEvent(n).Payload}, nil) {
					return
				}
			}
		}
	}), "")
	equal(t, "the first load", load(time.Time{}), "1-130 in 130")
	equal(t, "the second", load(time.Time{}), "1-130 in 10")
}

func TestSnapshotsRefuseAStateThatTheyWouldNotKeepWhole(t *testing.T) {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	none := eventsource.Func(func(context.Context, string) iter.Seq2[event.Event, error] {
		return func(func(event.Event, error) bool) {}
	})
	type line struct{ cents int }
	_, err := eventsource.New(none, func(order *struct{ Lines []line }, _ event.Event) error {
		order.Lines = append(order.Lines, line{cents: 1})
		return nil
	}, eventsource.Options{Name: "order", Snapshots: s.snapshots()})
	contains(t, fmt.Sprint(err), "would lose the field cents")
}

// deleteRecords empties a topic, as its retention would.
func (s *scenario) deleteRecords(topic string) {
	s.Helper()
	ends, err := s.admin().ListEndOffsets(s.Context(), topic)
	check(s.T, err)
	_, err = s.admin().DeleteRecords(s.Context(), ends.Offsets())
	check(s.T, err)
}

// countEvents returns how many events the history has for the key "k1" since a time, or else the error.
func (s *scenario) countEvents(since time.Time) string {
	history := eventsource.History{URL: "http://" + s.cdc.Addr(), Source: s.name, Since: since}
	l, err := eventsource.New(history, func(*struct{}, event.Event) error { return nil }, eventsource.Options{})
	check(s.T, err)
	result, err := l.Load(s.patient(), "k1")
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(result.Events)
}

func TestFoldFailsIfEventsAreGone(t *testing.T) {
	folder := t.TempDir()
	s := archiving(t, func(string) string { return folder }, ", flush_every: 200ms")
	withArchive := s.top
	s.top = ""
	s.start()
	s.insert(1, 1)
	s.take(s.topic(), 1)
	equal(t, "the events of a whole history", s.countEvents(time.Time{}), "1")
	s.stop()
	s.deleteRecords(s.topic())
	s.start()
	contains(t, s.countEvents(time.Time{}), "records of "+s.topic()+" that no archive has", "ask only for events since 20")
	contains(t, s.command(0, "find"), "that no archive has")
	equal(t, "what a search within the retention says", s.command(0, "find", "--since", "1h", "--json"), "No events.\n")
	s.stop()

	s.top = withArchive
	s.start()
	s.eventually("the recorded gap", func() bool { return strings.Contains(s.countEvents(time.Time{}), "before they were archived") })
	since := time.Now()
	s.insert(51, 51)
	s.awaitTiers("[warm:1]")
	equal(t, "the events after the gap", s.countEvents(since), "1")
}

func TestFoldFailsIfEventsHaveExpired(t *testing.T) {
	s := archiving(t, func(string) string { return t.TempDir() }, ", flush_every: 200ms, cold_after: 5d, expire_after: 50d")
	s.start()
	s.insertAged(1, 1, 60)
	s.insert(51, 51)
	s.awaitTiers("[warm:1]")
	contains(t, s.countEvents(time.Time{}), "have expired from the archive")
	equal(t, "the events that have not", s.countEvents(time.Now().AddDate(0, 0, -55)), "1")
}
