package config

import (
	"cmp"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/cdc/cdc/internal/problem"
)

// check reports what is wrong with c, and puts what is right into one spelling.
func (c *Config) check(at *place) {
	if portOf(c.HTTP.Listen) < 0 {
		at.key("http").key("listen").fail(problem.New("listen cannot be %s", quote(c.HTTP.Listen)).
			WithFix(`write HOST:PORT, such as 127.0.0.1:8420, or ":8420" for every interface`))
	}
	checkSecret(at.key("http"), "token", c.HTTP.Token, &c.HTTP.TokenFile)
	for key, name := range map[string]string{"cluster": c.Cluster, "instance": cmp.Or(c.Instance, "unset")} {
		if len(name) > 200 || !memberName.MatchString(name) {
			at.key(key).fail(problem.New("%s cannot be %s", key, quote(name)).WithFix("use at most 200 letters, digits, dots, - and _"))
		}
	}
	c.Tracing.check(at.key("tracing").key("endpoint"))
	c.Sink.check(at.key("sink"))
	c.Schemas.check(at.key("schemas"))
	c.Archive.check(at.key("archive"), c.SourceNames())

	sources := at.key("sources")
	if len(c.Sources) == 0 {
		sources.fail(problem.New("there are no sources").WithFix("under sources, list at least one with a name, a url and tables"))
	}
	firstUse := map[string]*place{}
	for i := range c.Sources {
		s, name := &c.Sources[i], sources.index(i).key("name")
		s.check(sources.index(i))
		slot := strings.ReplaceAll(s.Name, "-", "_")
		if first := firstUse[slot]; first != nil {
			name.fail(problem.New("the source on line %d already has the name %s, with - and _ counted as the same", first.line(), s.Name).
				WithFix("give each source a name of its own"))
		} else {
			firstUse[slot] = name
		}
	}
	c.checkReceivers(at.key("receivers"))
	c.checkAgainstSink(at)
}

var memberName = regexp.MustCompile(`^[\w.-]+$`)

// check adds the path for traces to a collector's bare address.
func (t *Tracing) check(at *place) {
	if t.Endpoint == "" {
		return
	}
	if !isWebURL(t.Endpoint) {
		at.fail(problem.New("the endpoint is not a URL, or has a password in it").WithFix("write the address of a collector's OTLP/HTTP, such as http://localhost:4318"))
	} else if t.Endpoint = strings.TrimSuffix(t.Endpoint, "/"); strings.Count(t.Endpoint, "/") == 2 {
		t.Endpoint += "/v1/traces"
	}
}

// portOf returns the port of HOST:PORT, or -1 if address is something else.
func portOf(address string) int {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@ ") {
		return -1
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return -1
	}
	return int(port)
}

// choose sets *value to the choice that it names in any case.
func choose[T ~string](at *place, value *T, choices ...T) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(strings.TrimSpace(string(*value)), names[i]) {
			*value = choice
			return
		}
	}
	at.fail(problem.New("%s cannot be %s", at.name, quote(string(*value))).WithFix("write %s", strings.Join(names, " or ")))
}
