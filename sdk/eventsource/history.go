package eventsource

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/cdc/cdc/sdk/event"
)

// History is the source for all that cdc has published, in Kafka and in its archive. It asks a running instance.
//
// A load fails if events are gone, as past a topic's retention without an archive: nothing tells whose they were.
type History struct {
	// URL is that of the instance's console, such as "http://127.0.0.1:8420", and Token its http.token if it has one.
	URL, Token string
	// Source is the name of cdc's source.
	Source string
	// Raw is for a table with `format: raw`.
	Raw bool
	// Since, unless it is zero, leaves out the events that happened before it, and so lets those be gone.
	// Set it only if no aggregate that you load is older.
	Since time.Time
	// Client is [http.DefaultClient] by default.
	Client *http.Client
}

// A line is one of the answer's.
type line struct {
	Position   string
	Key, Value []byte
	Headers    map[string]string
	Time       time.Time

	End     bool
	Problem *problem
}

type problem struct{ Cause, Fix string }

func (p *problem) Error() string { return "cdc says: " + p.Cause + ". Fix: " + p.Fix }

// Events implements [Source].
func (h History) Events(ctx context.Context, r Request) iter.Seq2[Entry, error] {
	return failable(func(yield func(Entry) bool) error {
		response, err := h.ask(ctx, r)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		lines := json.NewDecoder(response.Body)
		if response.StatusCode != http.StatusOK {
			p := &problem{response.Status, "let History.URL lead to a running cdc"}
			_ = lines.Decode(p) // a proxy's answer is not one
			return p
		}
		for {
			var l line
			if err := lines.Decode(&l); err != nil {
				return fmt.Errorf("cdc's answer broke off: %w", err)
			} else if l.Problem != nil {
				return l.Problem
			} else if l.End {
				return nil
			}
			e, err := event.Parse(event.Record{Key: l.Key, Value: l.Value, Raw: h.Raw, Time: l.Time, Header: func(name string) string { return l.Headers[name] }})
			if err != nil || !yield(Entry{e, l.Position}) {
				return err
			}
		}
	})
}

// scope tells the states that lack the events before Since from the whole ones.
func (h History) scope() string {
	if h.Since.IsZero() {
		return ""
	}
	return h.Since.UTC().Format(time.RFC3339Nano)
}

func (h History) ask(ctx context.Context, r Request) (*http.Response, error) {
	if r.Key == "" {
		return nil, errors.New("the key is empty")
	}
	query := url.Values{"key": {r.Key}, "after": {r.After}}
	if !h.Since.IsZero() {
		query.Set("since", h.Since.UTC().Format(time.RFC3339Nano))
	}
	if !r.Until.IsZero() {
		query.Set("until", r.Until.UTC().Add(time.Microsecond).Format(time.RFC3339Nano))
	}
	address, err := url.JoinPath(h.URL, "v1/sources", url.PathEscape(h.Source), "history")
	if err != nil {
		return nil, errors.New("History.URL is not a URL")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if h.Token != "" {
		request.Header.Set("Authorization", "Bearer "+h.Token)
	}
	return cmp.Or(h.Client, http.DefaultClient).Do(request)
}
