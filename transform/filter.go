package transform

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// A filter respells a value within a template.
type filter struct {
	name  string
	needs string // what apply fails without
	apply func(dst, text []byte) ([]byte, error)
}

const filterNames = "json, compact, base64, or a width and a base such as 016x or 08d"

var padding = regexp.MustCompile(`^0([1-9][0-9]?)([dx])$`)

func parseFilter(name string) (f filter, ok bool) {
	switch match := padding.FindStringSubmatch(name); {
	case name == "json":
		return filter{name, "UTF-8 text", appendAsJava}, true
	case name == "compact":
		return filter{name, "JSON", appendCompact}, true
	case name == "base64":
		return filter{name: name, apply: func(dst, data []byte) ([]byte, error) { return base64.StdEncoding.AppendEncode(dst, data), nil }}, true
	case match != nil:
		width, _ := strconv.Atoi(match[1])
		return filter{name, "a whole number that is not negative", padded(width, map[string]int{"d": 10, "x": 16}[match[2]])}, true
	}
	return f, false
}

// appendAsJava quotes text as Kafka Connect's JsonConverter does. A key that was
// spelled in another way, however valid, would land on another partition.
func appendAsJava(dst, text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("not UTF-8")
	}
	const special, escaped = "\"\\\b\f\n\r\t", `"\bfnrt`
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch {
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
		case r >= ' ' && r != '"' && r != '\\':
			dst = utf8.AppendRune(dst, r)
		case strings.ContainsRune(special, r):
			dst = append(dst, '\\', escaped[strings.IndexRune(special, r)])
		default:
			dst = fmt.Appendf(dst, `\u%04X`, r)
		}
	}
	return append(dst, '"'), nil
}

func appendCompact(dst, text []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	err := json.Compact(out, text)
	return out.Bytes(), err
}

func padded(width, base int) func(dst, text []byte) ([]byte, error) {
	return func(dst, text []byte) ([]byte, error) {
		n, err := strconv.ParseUint(string(text), 10, 64)
		digits := strconv.AppendUint(make([]byte, 0, 20), n, base)
		for range width - len(digits) {
			dst = append(dst, '0')
		}
		return append(dst, digits...), err
	}
}

// A filtered is a term of a template with its filters. They take a whole
// column's own bytes, where a bare term would spell a UUID or unquote a string.
type filtered struct {
	expr
	filters []filter
}

// eval's value lasts until the next one's.
func (f *filtered) eval(e *event) value {
	v := f.expr.eval(e)
	if member, ok := f.expr.(*field); ok && member.path != "" {
		start := len(e.buf)
		v.data = bytes.Clone(e.spell(member, v))
		e.buf = e.buf[:start] // the template is being joined there
	}
	if v.data == nil {
		return value{}
	}
	for i, step := range f.filters {
		out, err := step.apply(e.work[i%2][:0], v.data)
		if err != nil {
			e.fail(problem.New("%s does not hold %s, which the filter %s needs", f.expr, step.needs, step.name).WithFix("write that there, or drop the filter"))
			return value{}
		}
		e.work[i%2], v.data = out, out
	}
	return value{source.Text, orEmpty(v.data)}
}

// orEmpty keeps empty text from passing for NULL.
func orEmpty(text []byte) []byte {
	if text == nil {
		return []byte{}
	}
	return text
}
