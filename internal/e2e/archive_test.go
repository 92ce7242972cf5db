package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

var sharedS3 = share(testenv.StartS3)

const keyedAndNamed = `{name: domain_event, columns: {event_id: "e{payload.n}", key: payload.key}`

// archiving returns a scenario with an archive at a URL, and further keys of that block.
func archiving(t *testing.T, url func(name string) string, more string) *scenario {
	t.Parallel()
	s := newScenario(t, sharedPostgres(t))
	s.tables, s.top, s.cdc.Env = keyedAndNamed+"}", fmt.Sprintf("archive: {url: %q%s}\n", url(s.name), more), testenv.S3Login
	t.Cleanup(s.cdc.Kill) // before its folder is removed
	return s
}

// insertAged writes events that happened some days ago.
func (s *scenario) insertAged(first, last, days int) {
	s.exec(strings.NewReplacer("payload)", "payload, created_at)", "\n", fmt.Sprintf(", now() - interval '%d days'\n", days)).Replace(s.insertSQL("domain_event", first, last)))
}

// find returns the numbers of the events that `cdc find` gives, and how many each tier has.
func (s *scenario) find(flags ...string) (ns []int, tiers string) {
	s.Helper()
	count := map[string]int{}
	for line := range strings.Lines(s.command(0, append([]string{"find", "--json"}, flags...)...)) {
		if gjson.Valid(line) {
			ns = append(ns, int(gjson.Get(gjson.Get(line, "value").Str, "payload.n").Int()))
			count[gjson.Get(line, "tier").Str]++
		}
	}
	return ns, strings.TrimPrefix(fmt.Sprint(count), "map")
}

func (s *scenario) awaitTiers(want string) {
	s.Helper()
	s.eventually("the tiers "+want, func() bool { _, tiers := s.find(); return tiers == want })
}

func (s *scenario) wantFound(want string, flags ...string) {
	s.Helper()
	ns, _ := s.find(flags...)
	slices.Sort(ns)
	equal(s.T, fmt.Sprint("the events for ", flags), spans(ns), want)
}

func spellRecords(records []*kgo.Record) (byKey map[string]string) {
	byKey = map[string]string{}
	for _, r := range records {
		byKey[string(r.Key)] += fmt.Sprintf("%q %q\n", r.Headers, r.Value)
	}
	return byKey
}

func TestArchiveOutlivesItsTopic(t *testing.T) {
	s := archiving(t, func(name string) string { return testenv.S3URL(sharedS3(t).Addr(), name) }, "")
	s.top = strings.Replace(s.top, "}", fmt.Sprintf(", flush_every: 200ms, cold_url: %q}", testenv.S3URL(sharedS3(t).Addr(), s.name+"-cold")), 1)
	s.tables = keyedAndNamed + `, routes: [{when: "payload.n < 3", topic: "{source_name}.review"}]}`
	s.command(0, "check")
	s.start()
	s.insertAged(1, 100, 3)
	s.insertAged(101, 200, 100) // after later ones
	s.insertAged(201, 300, 3)
	s.awaitTiers("[cold:100 warm:200]")
	s.stop()
	s.top = strings.Replace(s.top, "200ms", "1h", 1)
	s.start()
	s.eventually("the archiver to rest", func() bool { return strings.Contains(s.command(0, "archive", "verify"), "No problems") })
	s.insert(301, 400)
	published := s.take(s.topic(), 400)
	s.wantFound("1-400")
	ordered, _ := s.find("--key", "k7")
	equal(t, "a key's events", spans(ordered), "7 57 107 157 207 257 307 357")
	s.stop()

	_, err := s.admin().DeleteTopics(t.Context(), s.topic())
	check(t, err)
	s.awaitTiers("[cold:100 warm:300]")
	s.wantFound("157", "--id", "e157")
	s.wantFound("1-100 201-300", "--since", "10d", "--until", time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly), "--type", "order.created")
	s.wantFound("", "--type", "other")
	s.wantFound("1-2", "--topic", s.name+".review")
	contains(t, s.command(2, "find", "--id", ""), "--id is empty")
	contains(t, s.command(0, "trace", "e1"), s.topic(), s.name+".review", "(archived)")
	differences, _ := s.reconcile(0, "--since", "200d")
	equal(t, "the differences", differences, "")

	contains(t, s.answering("n\n", 1, "replay", "--to", s.name+".copy"), "send it 400 events", "nothing was changed")
	contains(t, s.command(0, "replay", "--to", s.name+".copy", "--yes"), "400 events sent")
	equal(t, "the replayed records", fmt.Sprint(spellRecords(s.take(s.name+".copy", 400))), fmt.Sprint(spellRecords(published)))

	s.start() // on a new topic of the same name
	s.insert(401, 402)
	s.take(s.topic(), 2)
	s.stop()
	s.awaitTiers("[cold:100 warm:302]")
}

func TestDuckDBReadsTheArchiveAndVerifyFindsDamage(t *testing.T) {
	folder := t.TempDir()
	s := archiving(t, func(string) string { return "file://" + folder }, ", flush_every: 200ms, cold_after: 5d, expire_after: 50d")
	// The old ones are all published first: cold files are not merged, so a day that came in two flushes would keep two.
	withArchive := s.top
	s.top = ""
	s.insertAged(1, 10, 60)
	s.insertAged(11, 20, 10)
	s.start()
	s.take(s.topic(), 20)
	s.stop()
	s.top = withArchive
	s.start()
	for i, days := range []int{2, 2, 1} {
		s.insertAged(10*i+21, 10*i+30, days)
		s.eventually("a flush", func() bool { _, tiers := s.find(); return !strings.Contains(tiers, "hot") })
	}
	published := s.take(s.topic(), 50)
	s.awaitTiers("[cold:10 warm:30]")
	var files []string
	s.eventually("a day's files to be merged", func() bool {
		files, _ = filepath.Glob(folder + "/*/source=*/day=*/*")
		return len(files) == 3
	})
	s.stop()

	duckdb, err := testenv.Tool(t.Context(), "duckdb-cli", "1.5.1", "duckdb")
	check(t, err)
	var rows []struct {
		Days                       int
		Key, Value, Source, Header string
	}
	check(t, json.Unmarshal(runAtRoot(t, nil, duckdb, "-json", "-c", `SELECT date_diff('day', day, DATE '`+time.Now().UTC().Format(time.DateOnly)+`') AS days,
		decode(key) AS key, decode(value) AS value, source, headers[1].key || '=' || decode(headers[1].value) AS header
		FROM read_parquet('`+folder+`/**/*.parquet', hive_partitioning = true) WHERE event_id IN ('e5', 'e15') AND event_type = 'order.created'`), &rows))
	r := published[slices.IndexFunc(published, func(r *kgo.Record) bool { return header(r, "event_id") == "e15" })]
	equal(t, "what DuckDB reads", fmt.Sprint(rows[0].Key, rows[0].Value, rows[0].Source, rows[0].Header, len(rows), rows[0].Days >= 10), fmt.Sprint("k15", string(r.Value), s.name, "event_id=e15", 1, true))

	contains(t, s.command(0, "archive", "verify"), "cold", "No problems")
	data, err := os.ReadFile(files[0])
	check(t, err)
	data[len(data)/10] ^= 1
	check(t, os.WriteFile(files[0], data, 0o600))
	check(t, os.Remove(files[1]))
	contains(t, s.command(1, "archive", "verify"), files[0]+" is damaged", files[1]+" is missing", "2 problems")
	contains(t, s.command(1, "find", "--since", "5d"), files[1]+" is missing")
	check(t, os.RemoveAll(folder+"/manifests"))
	contains(t, s.command(1, "archive", "verify"), "lacks the latest manifest")
	s.launch()
	s.awaitLog("lacks the latest manifest")
	_, err = os.Stat(files[2])
	check(t, err)
}

func TestStoreOutageHoldsNothingUpAndFrozenFilesAreNamed(t *testing.T) {
	var down, frozen atomic.Bool
	store := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: sharedS3(t).Addr()})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case frozen.Load() && strings.HasSuffix(r.URL.Path, ".parquet") && strings.Contains(r.URL.Path, "/cold/"): // as Glacier answers
			http.Error(w, "<Error><Code>InvalidObjectState</Code></Error>", http.StatusForbidden)
		default:
			store.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	s := archiving(t, func(name string) string { return testenv.S3URL(front.Listener.Addr().String(), name) }, ", flush_every: 200ms")
	s.sink = ", topics: {retention: 1h}"
	down.Store(true)
	s.start()
	s.insertAged(1, 10, 100)
	s.insertAged(11, 20, 101)
	s.insert(21, 30)
	s.take(s.topic(), 30)
	s.awaitMetric("cdc_archive_expiry_seconds", "the topic's hour", func(n float64) bool { return n > 3000 && n < 3600 })
	s.awaitLog("cannot archive")
	down.Store(false)
	s.awaitTiers("[cold:20 warm:10]")

	frozen.Store(true)
	equal(t, "the files to restore", strings.Count(s.command(1, "find", "--key", "k25"), "must be restored first"), 2)
	s.wantFound("25", "--key", "k25", "--since", "90d")
}

func TestReplayResumes(t *testing.T) {
	s := archiving(t, func(string) string { return t.TempDir() }, ", flush_every: 1h")
	s.start()
	s.insert(1, 300)
	first := s.take(s.topic(), 300)
	for _, r := range first { // a repeat of each, which must stay out
		s.produce(&kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
	}
	s.insert(311, 360)
	last := slices.DeleteFunc(s.take(s.topic(), 650), func(r *kgo.Record) bool { return numbers([]*kgo.Record{r})[0] <= 300 })
	published := slices.Concat(first, last)
	interrupted, interrupt := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := s.cdc.Command(interrupted, "", "replay", "--to", s.name+".copy", "--since", "1h", "--rate", "10", "--yes")
		done <- err
	}()
	s.await(s.name+".copy", func(*kgo.Record) bool { return true })
	interrupt()
	<-done
	s.insert(301, 310) // after the count
	s.take(s.topic(), 660)
	s.stop() // which moves them all to the archive

	contains(t, s.command(1, "replay", "--to", s.name+".copy", "--yes"), `--since "1h"`, "--restart")
	contains(t, s.command(0, "replay", "--to", s.name+".copy", "--since", "1h", "--yes"), "go on with an interrupted replay", "350 events sent")
	equal(t, "the replayed records", fmt.Sprint(spellRecords(s.take(s.name+".copy", 350))), fmt.Sprint(spellRecords(published)))

	s.command(0, "replay", "--to", s.topic(), "--id", "e7", "--yes")
	equal(t, "the marked records", len(slices.DeleteFunc(s.take(s.topic(), 661), func(r *kgo.Record) bool { return header(r, "redelivered") == "" })), 1)
	s.wantFound("7", "--id", "e7")
}

func TestConsoleSearches(t *testing.T) {
	s := archiving(t, func(string) string { return t.TempDir() }, ", flush_every: 200ms")
	s.start()
	s.insertAged(1, 60, 2)
	s.awaitTiers("[warm:60]")
	b := s.browse("http://" + s.cdc.Addr() + "/#tab=search")
	b.awaitText("search", "Search")
	b.evaluate("document.querySelector('[name=since]').value = '3d', document.querySelector('#search button').click()")
	b.awaitText("found", "60 events")
	b.look("search", "light", 1280)
	b.evaluate("[...document.querySelectorAll('#found button')].find(b => b.textContent === 'k7').click()")
	b.awaitText("found", "2 events", `"n": 57`, "warm")
	b.look("timeline", "dark", 1280)
	b.look("timeline-phone", "light", 375)
}
