package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/cdc/cdc/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save pictures of the console in this `folder`")

// api returns the status of one of the console's answers.
func (s *scenario) api(cdc *testenv.CDC, path, token string) int {
	s.Helper()
	request, err := http.NewRequestWithContext(s.patient(), http.MethodGet, "http://"+cdc.Addr()+"/api/"+path, nil)
	check(s.T, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(s.T, err)
	defer response.Body.Close()
	return response.StatusCode
}

// A browser is a headless Chromium with one tab.
type browser struct {
	*scenario
	tab context.Context
}

func (s *scenario) browse(url string) browser {
	path, err := testenv.SystemTool(s.Context(), "chromium", "chromium", "chromium-browser", "google-chrome")
	check(s.T, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(patience))
	program, quit := chromedp.NewExecAllocator(s.Context(), options...)
	s.Cleanup(quit)
	tab, closeTab := chromedp.NewContext(program)
	s.Cleanup(closeTab)
	b := browser{s, tab}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	check(b.T, chromedp.Do(b.tab, steps...))
}

func (b browser) evaluate(expression string) string {
	b.Helper()
	text, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
	check(b.T, err)
	return text
}

// awaitText waits until an element shows all the phrases.
func (b browser) awaitText(id string, phrases ...string) {
	b.Helper()
	for _, phrase := range phrases {
		b.eventually("#"+id+" to show "+phrase, func() bool {
			return strings.Contains(b.evaluate(fmt.Sprintf("(e => e.checkVisibility() ? e.innerText : '')(document.getElementById(%q))", id)), phrase)
		})
	}
}

// look fails if the page is wider than the screen, and returns its background.
func (b browser) look(name, scheme string, width int64) string {
	b.Helper()
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(b.T, err)
	b.do(chromedp.EmulateViewport(width, 800))
	equal(b.T, "whether the page scrolls sideways", b.evaluate("document.documentElement.scrollWidth > innerWidth"), "false")
	if *screenshots != "" {
		picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		check(b.T, err)
		check(b.T, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
	return b.evaluate("getComputedStyle(document.body).backgroundColor")
}

func TestConsole(t *testing.T) {
	t.Parallel()
	s, broken := newScenario(t, sharedPostgres(t)), newScenario(t, sharedMySQL(t))
	s.others, broken.tables = []*scenario{broken}, "{name: domain_events}"
	s.top = "http: {listen: " + testenv.Listen + ", token: é" + password + "}"
	const markup = `<img src=x onerror=document.title=1>`
	s.exec(`INSERT INTO domain_event (payload) VALUES ('{"n": 1, "note": "` + markup + `"}')`)
	s.launch()
	s.awaitShares("[1]", s.cdc)
	status := s.api(s.cdc, "sources/"+s.name+"/dead-letters", "")
	equal(t, "the answer without a token", status, http.StatusUnauthorized)

	b := s.browse("http://" + s.cdc.Addr())
	b.awaitText("login", "http.token")
	b.do(chromedp.SendKeys("#token", "é"+password+"\r"))
	b.awaitText("sources", s.name, "streaming", broken.name, "unowned")
	b.awaitText("problems", "domain_events", "Fix: ")
	b.look("error", "light", 1280)

	b.do(chromedp.Click("button[value=" + s.name + "]"))
	b.awaitText("letters", "event_type")
	b.do(chromedp.Click("#letters summary code"))
	b.awaitText("letters", markup)
	b.do(chromedp.Click("#letters button"))
	b.awaitText("verdicts", "1 still invalid")
	b.awaitText("stream", "a second")
	s.exec(`INSERT INTO domain_event (event_type, payload) VALUES ('` + markup + `', '{"n": 0}')`)
	b.awaitText("events", markup)
	equal(t, "the title", b.evaluate("document.title"), "cdc")

	light := b.look("light", "light", 1280)
	equal(t, "whether dark is like light", b.look("dark", "dark", 1280) == light, false)
	b.look("phone", "light", 375)
	equal(t, "what it loaded from elsewhere", b.evaluate("performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin))"), "")

	s.stop()
	b.awaitText("trouble", "does not answer")
	s.tables = `{name: domain_event, columns: {event_type: "event_type ?? 'late'"}}`
	s.launch()
	b.eventually("the page to recover", func() bool { return b.evaluate("document.getElementById('trouble').innerText") == "" })
	b.awaitText("letters", "Retry")
	b.evaluate("document.querySelector('#letters button').click()")
	b.awaitText("verdicts", "1 published")
	b.awaitText("letter-count", "none")
	s.wantPublished(span(0, 1))
}
