package jsonscan

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

func TestFind(t *testing.T) {
	const text = ` {"note": "a \"b\": {[ and more than eight \\", "a": [1, {"0": null}, [] ], "\u00e9": {"x": -1.50e3}, "a": 2, "*": true} `
	for path, want := range map[string]string{
		"a": `[1, {"0": null}, [] ]`, "a.0": "1", "a.1.0": "null", "a.2": "[]", "é.x": "-1.50e3", "*": "true",
		"b": "", "a.3": "", "a.2.0": "", "a.-1": "", "a.x": "", "a.0.0": "", "note.0": "", "x": "",
	} {
		if got := Find([]byte(text), strings.Split(path, ".")); string(got) != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add(`{"b": "12345678\"\\", "c": [{"a": 0}], "a": [1, "]"]}`, "a")
	f.Add(`[[], {}, "x"]`, "2")
	plain := regexp.MustCompile(`^\w{1,9}$`)
	f.Fuzz(func(t *testing.T, text, step string) {
		got := Find([]byte(text), []string{step})
		if json.Valid([]byte(text)) && utf8.ValidString(text) && plain.MatchString(step) && strings.ContainsAny(strings.TrimSpace(text)[:1], "{[") {
			if want := gjson.Get(text, step).Raw; string(got) != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}
