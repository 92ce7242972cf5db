package config

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/cdc/cdc/internal/moment"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

// decode fills v from n by the fields' yaml tags. Unlike the library's decoder
// it goes on after a problem, notes the line of every key for later checks, and
// takes a scalar as the text that was typed: the field decides what it means.
func decode(at *place, n *yaml.Node, v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case *secret.Text:
		*target = decodeSecret(at, n, verbatim)
		return
	case *URL:
		target.Text = decodeSecret(at, n, escapeInURL)
		return
	case *sink.TLSOptions:
		if kindOf(n) == scalar { // as in `tls: true`
			decodeScalar(at, expand(at, n.Value, verbatim), reflect.ValueOf(&target.Enabled).Elem())
			return
		}
		defer func() {
			if at.key("enabled").isSet() && !target.Enabled {
				*target = sink.TLSOptions{}
			}
		}()
	case *transform.Headers:
		*target = decodeHeaders(at, n)
		return
	case *[]string:
		if kindOf(n) == scalar {
			*target = splitList(expand(at, n.Value, verbatim))
			return
		}
	}
	switch {
	case kindOf(n) == null: // the default stays
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		decode(at, n, v.Elem())
	case v.Kind() == reflect.Struct:
		decodeStruct(at, n, v)
	case v.Kind() == reflect.Map:
		decodeMap(at, n, v)
	case v.Kind() == reflect.Slice:
		decodeSlice(at, n, v)
	case expect(at, n, scalar):
		decodeScalar(at, expand(at, n.Value, verbatim), v)
	}
}

func expect(at *place, n *yaml.Node, kind nodeKind) bool {
	if kindOf(n) == kind {
		return true
	}
	fix := map[nodeKind]string{
		scalar:  `write one value, in quotes if it starts with { or [, as in "{id}"`,
		list:    `write each entry on a line of its own that starts with "- "`,
		mapping: "write `key: value` lines, each with a space after the colon",
	}[kind]
	at.fail(problem.New("%s takes %s, not %s", at.name, kind, kindOf(n)).WithFix("%s", fix))
	return false
}

func decodeSecret(at *place, n *yaml.Node, escape escaper) secret.Text {
	if kindOf(n) == null { // as `password: #1` is
		at.fail(problem.New("%s has no value", at.name).WithFix("give it one or remove the line, and " + quoteIt))
	} else if expect(at, n, scalar) {
		return secret.New(expand(at, n.Value, escape))
	}
	return secret.Text{}
}

func decodeScalar(at *place, text string, v reflect.Value) {
	switch {
	case v.Kind() == reflect.Bool:
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			at.fail(problem.New("%s cannot be %s", at.name, quote(text)).WithFix("write true or false"))
		}
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, ok := moment.ParseDuration(text)
		if v.SetInt(int64(d)); !ok {
			at.fail(problem.New("%s cannot be %s", at.name, quote(text)).WithFix("write a duration with its unit, such as 250ms, 30s, 12h or 7d"))
		}
	case v.CanInt():
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, v.Type().Bits())
		if err != nil {
			at.fail(problem.New("%s cannot be %s", at.name, quote(text)).
				WithFix("write a whole number, in digits, up to %d", uint64(1)<<(v.Type().Bits()-1)-1))
			return
		}
		v.SetInt(n)
	default:
		v.SetString(text)
	}
}

// decodeHeaders keeps the file's order. A list names columns, each of which gives a header of its own name.
func decodeHeaders(at *place, n *yaml.Node) (headers transform.Headers) {
	if kindOf(n) != mapping {
		var columns []string
		decode(at, n, reflect.ValueOf(&columns).Elem())
		for _, name := range columns {
			headers = append(headers, transform.Header{Name: name, From: name})
		}
		return headers
	}
	for key, value := range entries(n) {
		header := transform.Header{Name: key.Value}
		decodeEntry(at, key, value, reflect.ValueOf(&header.From).Elem())
		headers = append(headers, header)
	}
	return headers
}

func decodeSlice(at *place, n *yaml.Node, v reflect.Value) {
	if !expect(at, n, list) {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		at.index(i).foundAt(item.Line)
		decode(at.index(i), item, v.Index(i))
	}
}

func decodeMap(at *place, n *yaml.Node, v reflect.Value) {
	if !expect(at, n, mapping) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for key, value := range entries(n) {
		elem := reflect.New(v.Type().Elem()).Elem()
		decodeEntry(at, key, value, elem)
		v.SetMapIndex(reflect.ValueOf(key.Value), elem)
	}
}

func decodeStruct(at *place, n *yaml.Node, v reflect.Value) {
	if !expect(at, n, mapping) {
		return
	}
	var keys []string
	fields := map[string]reflect.Value{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		if key, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" {
			keys = append(keys, key)
			fields[key] = v.FieldByIndex(f.Index)
		}
	}
	var meant []*place
	for key, value := range entries(n) {
		if field, known := fields[key.Value]; known {
			decodeEntry(at, key, value, field)
		} else {
			at.report.add(key.Line, unknownKey(key, value, keys))
			meant = append(meant, at.key(problem.Nearest(key.Value, keys)))
		}
	}
	for _, misspelt := range meant { // it is not also missing
		if !misspelt.isSet() {
			at.report.failed[misspelt.path] = true
		}
	}
}

func decodeEntry(parent *place, key, value *yaml.Node, v reflect.Value) {
	at := parent.key(key.Value)
	if first, again := at.report.lines[at.path]; again {
		at.report.add(key.Line, problem.New("the key %s is already on line %d", quote(key.Value), first).WithFix("keep one of them"))
		return
	}
	at.foundAt(key.Line)
	decode(at, value, v)
}

var plainKey = regexp.MustCompile(`^[\w .-]{1,40}$`)

func unknownKey(key, value *yaml.Node, known []string) *problem.Problem {
	choices := strings.Join(known, ", ")
	// In {password: a,b} and {password:ab}, YAML takes some of the password for a key without a value.
	if kindOf(value) == null || !plainKey.MatchString(key.Value) {
		return problem.New("unknown key").WithFix("write one of %s, then a colon and a space; %s", choices, quoteIt)
	}
	return problem.New("unknown key %q; the nearest known key is %q", key.Value, problem.Nearest(key.Value, known)).
		WithFix("check its spelling and indentation; the keys here are %s", choices)
}

// splitList takes comma-separated text apart.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
