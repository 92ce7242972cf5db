package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/textfile"
)

func folderOf(t testing.TB, files map[string]string) Folder {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my schemas#1")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return NewFolder(dir)
}

func compileText(text string) (*Schema, error) {
	return compile("t", "1", "file:///schema.json", func(string) (document any, err error) {
		return document, textfile.DecodeJSON(text, &document)
	})
}

// verdict returns the violation or the error, or "" for neither.
func verdict(v *Validator, eventType, version, payload string) string {
	violation, err := v.Validate([]byte(eventType), []byte(version), func() []byte { return []byte(payload) })
	switch {
	case err != nil:
		return fmt.Sprintf("error (lasting: %t): %v", problem.Lasting(err), err)
	case violation != nil:
		return violation.Cause
	}
	return ""
}

func wantVerdict(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

const order = `{"type": "object", "required": ["order_id", "total"], "additionalProperties": false, "properties": {
	"order_id": {"type": "string", "minLength": 1, "pattern": "^A"}, "status": {"enum": ["new", "paid", null]}, "at": {"format": "date-time"},
	"total": {"$ref": "../_shared/money.json"}, "lines": {"type": "array", "maxItems": 2, "items": {"type": "integer", "multipleOf": 2}}}}`

func TestFolder(t *testing.T) {
	store := folderOf(t, map[string]string{
		"Order.Created/V1.0.JSON": "\ufeff" + strings.ReplaceAll(order, "\n", "\r\n"), "Order.Created/README.md": "", "_shared/money.json": `{"type": "number", "maximum": 0.3}`,
		".git/config": "", "secret/1.json": "false",
	})
	v := NewValidator(t.Context(), store, false)
	for payload, want := range map[string]string{
		`{"order_id": "A", "total": 0.30, "status": null, "lines": [2.0, 4], "at": "2027-03-15T10:30:00Z"}`: "",
		`{"order_id": "A", "total": 0.30000000000000001}`:                                                   "at /total: maximum",
		`{"order_id": "A"}`:                            "missing property 'total'",
		`{"order_id": "A", "total": 0, "lines": [3]}`:  "at /lines/0: multipleOf",
		`{"order_id": "A", "total": 0, "at": "today"}`: "at /at:",
		`{"order_id": "A", "total": 0, "x": 1}`:        "additional properties 'x'",
		`{"order_id": "A", "total": 1e999999999}`:      "too large",
		`null`: "got null, want object",
	} {
		wantVerdict(t, verdict(v, "order.created", "1", payload), want)
	}
	strict := NewValidator(t.Context(), store, true)
	for _, unknown := range [][2]string{{"order.paid", "1.0"}, {"order.created", "1.1"}, {"x/../secret", "1"}, {"_shared", "money"}} {
		wantVerdict(t, verdict(v, unknown[0], unknown[1], "1"), "")
		wantVerdict(t, verdict(strict, unknown[0], unknown[1], "1"), "has no schema for the event type")
	}
}

func TestMistakesInAFolder(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"line 2 is not JSON":      {"t/1.json": "{\n\"type\": \"object\",}"},
		"at /type":                {"t/1.json": `{"type": "text"}`},
		"is of no event type":     {"order.created.json": "{}"},
		"would be ignored":        {"t/1.0.json.txt": "{}"},
		"are the same version":    {"t/1.json": "{}", "t/v1.0.json": "{}"},
		"which is not there":      {"t/1.json": `{"$ref": "money.json"}`},
		"cdc fetches nothing":     {"t/1.json": `{"$ref": "https://schemas.invalid/money.json"}`},
		"cannot read the schemas": {},
	} {
		err := Verify(t.Context(), folderOf(t, files))
		if wantVerdict(t, fmt.Sprint(err), want); !problem.Lasting(err) {
			t.Errorf("%v would be retried", err)
		}
	}
}

func TestANewSchemaNeedsNoRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := folderOf(t, map[string]string{"t/1.json": "true"})
		v := NewValidator(t.Context(), store, false)
		wantVerdict(t, verdict(v, "t", "2", "1"), "")
		if err := os.WriteFile(filepath.Join(string(store), "t/2.json"), []byte("false"), 0o644); err != nil {
			t.Fatal(err)
		}
		time.Sleep(askAgain)
		wantVerdict(t, verdict(v, "t", "2", "1"), "breaks the schema t 2")
	})
}

// agree fails unless the rule and the library judge alike. A rule may refuse a repeated name that the library overlooks.
func agree(t interface{ Fatalf(string, ...any) }, s *Schema, payload string, exactly bool) {
	quick, full := s.quick.accepts([]byte(payload)), validate(s.full, []byte(payload))
	if quick && full != nil || exactly && !quick && full == nil {
		t.Fatalf("the rule says %t of %s, and the library says %v", quick, payload, full)
	}
}

var (
	scalars = []string{`null`, `true`, `0`, `1`, `1.0`, `1.5`, `-1`, `2e0`, `""`, `"a"`, `"\u0061"`, `"é\""`, `"ab"`}
	names   = []string{"a", "b", "c"}
)

func drawValue(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, min(depth, 1)*2).Draw(t, "kind")
	if kind == 0 {
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	var parts []string
	for _, name := range names[:rapid.IntRange(0, 3).Draw(t, "length")] {
		parts = append(parts, map[int]string{2: `"` + name + `" : `}[kind]+drawValue(t, depth-1))
	}
	return string(" [{"[kind]) + strings.Join(parts, " ,\n") + string(" ]}"[kind])
}

func drawSchema(t *rapid.T, depth int) string {
	forms := []string{
		`"type":"integer"`, `"type":["number","null"]`, `"type":["object","array","string"]`, `"minimum":1`, `"exclusiveMaximum":1.5`, `"minLength":1`, `"maxLength":1`,
		`"pattern":"^a"`, `"enum":["a",null]`, `"enum":[1,true]`, `"const":"a"`, `"required":["b"]`, `"minItems":1`, `"maxItems":1`, `"additionalProperties":false`, `"uniqueItems":true`,
	}
	if depth > 0 {
		forms = append(forms, `"properties":{"a":%,"b":%}`, `"items":%`, `"additionalProperties":%`, `"allOf":[%]`, `"anyOf":[%,%]`, `"oneOf":[%,%]`, `"not":%`, `"items":{"$ref":"#"}`)
	}
	text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(forms), 0, 3).Draw(t, "keywords"), ",")
	for pieces := strings.Split(text, "%"); len(pieces) > 1; pieces = pieces[1:] {
		text = strings.Replace(text, "%", drawSchema(t, depth-1), 1)
	}
	return "{" + text + "}"
}

func TestRulesAgreeWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, err := compileText(drawSchema(t, 2))
		if err != nil {
			t.Fatal(err)
		}
		for range 30 {
			agree(t, s, drawValue(t, 2), true)
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add(strings.Replace(order, `"$ref": "../_shared/money.json"`, `"minimum": 0`, 1), `{"order_id": "A", "total": 1, "total": -1}`)
	f.Add(`{"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true}`, `1`)
	f.Add(`{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "null"}], "required": ["a"]}`, `[1, {"\u0061": "\\"}]`)
	f.Add(`{"$ref": "#"}`, `{}`)
	f.Add(`{"properties": {"a": false}}`, `{"a`)
	f.Fuzz(func(t *testing.T, schema, payload string) {
		s, err := compileText(schema)
		if err != nil || s.quick == nil {
			return
		}
		if s.quick.accepts([]byte(payload)); json.Valid([]byte(payload)) && strings.ToValidUTF8(payload, "") == payload && !strings.Contains(strings.ToLower(payload), "e") {
			agree(t, s, payload, false)
		}
	})
}

func TestReview(t *testing.T) {
	object := func(members string) string { return `{"type": "object", "properties": {` + members + `}}` }
	for _, tt := range []struct{ old, now, want string }{
		{object(`"a": {"type": "number", "maximum": 5}`), object(`"a": {"type": "integer", "exclusiveMaximum": 5}, "b": {}`), ""},
		{object(`"a": {"enum": ["x", "y"]}, "b": {}`), object(`"a": {"const": "x"}`), ""},
		{`{"anyOf": [{"type": "string"}, {"type": "null"}]}`, `{"type": "string"}`, ""},
		{`{"properties": {"next": {"$ref": "#"}}}`, `{"properties": {"next": {"$ref": "#"}}}`, ""},
		{`{"required": ["a"], "properties": {"a": {}}}`, object(``), "payload.a: it was required, and is gone, which would break consumers of 1.9"},
		{`{"required": ["a"]}`, object(`"a": {}`), "payload.a: it is no longer required"},
		{object(`"a": {"type": "integer"}`), object(`"a": {"type": "number"}`), "payload.a: its type was integer, and is now number"},
		{object(`"a": {"items": {"enum": ["x"]}}`), object(`"a": {"items": {"enum": ["x", "y"]}}`), `payload.a[]: it may now be "y"`},
		{`{"type": "string"}`, `{"oneOf": [{"type": "string"}, {"type": "null"}]}`, "its type was string, and is now null"},
		{`{"$defs": {"s": {"maxLength": 3}}, "$ref": "#/$defs/s"}`, `{"allOf": [{"maxLength": 4}]}`, "its maxLength is looser"},
		{`{"exclusiveMinimum": 0}`, `{"minimum": 0}`, "its minimum is looser"},
		{`{"format": "uuid"}`, `{}`, "its format is looser"},
		{`{"additionalProperties": false}`, `{"additionalProperties": false, "properties": {"a": {}}}`, "payload.a: it is new"},
		{`{}`, object(`"lines": {"items": {"properties": {"unitPrice": {}}}}`), "payload.lines[].unitPrice: the name is not snake_case: name it unit_price"},
	} {
		findings, count, err := Review(t.Context(), folderOf(t, map[string]string{"t/1.9.json": tt.old, "t/1.10.json": tt.now}), nil)
		if err != nil || count != 2 || len(findings) > 1 {
			t.Fatalf("%s: %d schemas, %v, %v", tt.now, count, findings, err)
		}
		got := ""
		for _, f := range findings {
			got = f.Field + ": " + f.Cause + ": " + f.Fix
		}
		wantVerdict(t, got, tt.want)
	}
}
