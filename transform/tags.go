package transform

import (
	"bytes"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

var comma = []byte{','}

// readTags returns the tags that x finds, joined by commas, without the empty ones.
func (e *event) readTags(x expr) []byte {
	if x == nil {
		return nil
	}
	v := x.eval(e)
	text := bytes.TrimSpace(e.spell(x, v))
	start := len(e.buf)
	switch {
	case len(text) == 0:
	case !utf8.Valid(text):
		e.failUTF8(x)
	case text[0] == '[' && isJSON(text):
		e.appendTagArray(x, text)
	case v.kind == source.JSON && bytes.TrimSpace(v.data)[0] != '"':
		e.failTags(x)
	default:
		for tag := range bytes.SplitSeq(text, comma) {
			if tag = bytes.TrimSpace(tag); len(tag) > 0 {
				e.buf = append(append(e.buf, tag...), ',')
			}
		}
	}
	return bytes.TrimSuffix(e.buf[start:], comma)
}

// appendTagArray appends each tag of a JSON array, and a comma after it.
func (e *event) appendTagArray(x expr, array []byte) {
	for element := range gjson.ParseBytes(array).Values() {
		if element.Type != gjson.String && element.Type != gjson.Null {
			e.failTags(x)
			return
		}
		tag := e.spell(x, value{source.JSON, []byte(element.Raw)})
		if bytes.Contains(tag, comma) {
			e.fail(problem.New("the tag %.64q in %s has a comma, which separates tags in the header", tag, x).
				WithFix("write tags without commas"))
			return
		}
		if len(tag) > 0 {
			e.buf = append(e.buf, ',')
		}
	}
}

func (e *event) failTags(x expr) {
	e.fail(problem.New("%s does not hold tags", x).
		WithFix("write comma-separated text or a JSON array of strings there, or set columns.tags to what holds them"))
}

func hasTag(list []byte, tag string) bool {
	for known := range bytes.SplitSeq(list, comma) {
		if string(known) == tag {
			return true
		}
	}
	return false
}

func (e *event) addTag(tag string) {
	if hasTag(e.parts[tags], tag) {
		return
	}
	start := len(e.buf)
	if len(e.parts[tags]) > 0 {
		e.buf = append(append(e.buf, e.parts[tags]...), ',')
	}
	e.buf = append(e.buf, tag...)
	e.parts[tags] = e.buf[start:]
}
