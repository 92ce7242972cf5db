package debezium

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
	"github.com/cdc/cdc/internal/wait"
)

// An Offset is a place before which the connector has published everything.
// That is the start of the last transaction that it was at work on.
type Offset struct {
	LSN uint64 // 0 for wherever its slot is

	GTIDs    string
	File     string
	Position uint64
}

// FetchOffset asks Kafka Connect. The connector must have been stopped, or it would go on past the answer.
func (c *Connector) FetchOffset(ctx context.Context, connect string) (Offset, error) {
	base, err := url.Parse(connect)
	if err != nil || base.Host == "" {
		return Offset{}, problem.New("--connect is not a URL").WithFix("write http://HOST:8083")
	}
	base = base.JoinPath("connectors", url.PathEscape(c.Name))
	if err := c.awaitStop(ctx, base); err != nil {
		return Offset{}, err
	}
	offsets, err := c.fetch(ctx, base.JoinPath("offsets"))
	if err != nil {
		return Offset{}, err
	}
	return c.parseOffset(offsets)
}

// Connect stops a connector only after it has answered the request, and the task later still.
const (
	connectorStopsWithin = 5 * time.Second
	taskEndsWithin       = time.Minute
)

func (c *Connector) awaitStop(ctx context.Context, base *url.URL) error {
	for began := time.Now(); ; {
		status, err := c.fetch(ctx, base.JoinPath("status"))
		switch state := gjson.Get(status, "connector.state").Str; {
		case err != nil, state == "STOPPED" && gjson.Get(status, "tasks.#").Int() == 0:
			return err
		case state != "STOPPED" && time.Since(began) > connectorStopsWithin:
			stop := base.JoinPath("stop")
			stop.User = nil
			return problem.New("the connector %s is %s", c.Name, state).WithFix("run `curl -X PUT %s`, and then this again", stop)
		case time.Since(began) > taskEndsWithin:
			return problem.New("the connector %s is stopped, but its task has yet to end", c.Name).WithFix("look at the worker's log, and run this again once it has")
		}
		if err := wait.For(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func (c *Connector) fetch(ctx context.Context, page *url.URL) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return "", problem.New("Kafka Connect cannot be reached: %v", err).WithFix("correct --connect, or give its answer as a file with --offsets")
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, textfile.MaxSize))
	if response.StatusCode != http.StatusOK {
		return "", problem.New("%s answers %s", page.Redacted(), response.Status).
			WithFix("if the connector is not named %s, add --set name=NAME; offsets need Kafka Connect 3.5 or later", c.Name)
	}
	return string(body), err
}

// ReadOffset reads a file with what GET /connectors/NAME/offsets answers.
func (c *Connector) ReadOffset(path string) (Offset, error) {
	text, err := textfile.Read(path)
	if err == nil {
		err = textfile.DecodeJSON(text, new(any))
	}
	if err != nil {
		return Offset{}, problem.New("%s: %v", path, err).WithFix("save what GET /connectors/%s/offsets answers", c.Name)
	}
	return c.parseOffset(text)
}

func (c *Connector) parseOffset(text string) (Offset, error) {
	all := gjson.Get(text, "offsets")
	var stored gjson.Result
	for _, candidate := range all.Array() { // there are several if its topic.prefix has been changed
		if server := candidate.Get("partition.server"); !server.Exists() || server.Str == c.get("topic.prefix") {
			stored = candidate.Get("offset")
		}
	}
	// Never lsn: that is where a row was written, and transactions overlap.
	o := Offset{stored.Get("lsn_commit").Uint(), stored.Get("gtids").Str, stored.Get("file").Str, stored.Get("pos").Uint()}
	snapshot := strings.ToLower(stored.Get("snapshot").String())
	switch {
	case !stored.IsObject(), !c.Postgres && o.File == "" && o.GTIDs == "":
		return o, problem.New("there is no offset of the connector %s, whose topic.prefix is %s", c.Name, c.get("topic.prefix")).
			WithFix("give the answer of GET /connectors/%s/offsets, once the connector has published an event", c.Name)
	case snapshot != "" && snapshot != "false" && snapshot != "last" && !stored.Get("snapshot_completed").Bool() && !stored.Get("last_snapshot_record").Bool():
		return o, problem.New("the connector was stopped in the middle of its snapshot").WithFix("resume it, and stop it once it has published a new event")
	}
	return o, nil
}
