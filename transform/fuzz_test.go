package transform

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func FuzzParseTemplate(f *testing.F) {
	for _, seed := range []string{"", "a", "{source_name}.events", "{ a }{b.c | json}d", "{", "}", "{}", "{{{a}}}"} {
		f.Add(seed)
	}
	spell := func(segments []segment) (text string) {
		for _, s := range segments {
			if !s.isName {
				text += Verbatim(s.text)
				continue
			}
			for _, f := range s.filters {
				s.text += "|" + f.name
			}
			text += "{" + s.text + "}"
		}
		return text
	}
	balanced := regexp.MustCompile(`^([^{}]|\{\{|\}\}|\{[^{}]+\})*$`)
	f.Fuzz(func(t *testing.T, text string) {
		segments, err := parseTemplate(text)
		if err != nil {
			return
		}
		again, err := parseTemplate(spell(segments))
		if !balanced.MatchString(text) || err != nil || len(again) != len(segments) || spell(again) != spell(segments) {
			t.Errorf("%q gave %q, and that gave %q and error %v", text, spell(segments), spell(again), err)
		}
	})
}

// FuzzParseTime compares with the standard library, on the spellings that both read.
func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2027-03-15T10:30:00.123456789012-08:30", "2027-02-29T00:00:00Z", "2027-03-15 10:30:00+00", "2027-03-15", "infinity"} {
		f.Add(seed)
	}
	rfc3339 := regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, zoned, ok := parseTime([]byte(text))
		if ok && !zoned && !strings.HasPrefix(text, got.Format(time.DateOnly)) {
			t.Errorf("%q gave %v", text, got)
		}
		if !rfc3339.MatchString(text) {
			return
		}
		want, err := time.Parse(time.RFC3339, text)
		if ok != (err == nil) || ok && (!zoned || !got.Equal(want)) {
			t.Errorf("%q gave %v, zoned %t, ok %t; want %v, error %v", text, got, zoned, ok, want, err)
		}
	})
}
