package moment

import (
	"testing"
	"time"
)

var now = time.Date(2027, 3, 16, 10, 30, 0, 0, time.UTC)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"1d": "15 10:30", "24 hours ago": "15 10:30", "2027-03-15": "16 00:00", "2027/3/15": "16 00:00", " 2027-03-15 10:30": "15 10:30",
		"2027-03-15t12:30:00.000+02:00": "15 10:30", "2027-03-15 10:30:00+00": "15 10:30", "2027-03-15 10:30:00 UTC": "15 10:30",
		"03/04/2027": "", "15": "", "": "", "-1h": "", "2027-02-30": "", "2027-03-15 10:30 CET": "",
	} {
		if got, err := Parse(text, now, true); (err != nil) != (want == "") || err == nil && got.Format("2006-01-02 15:04") != "2027-03-"+want {
			t.Errorf("%q gives %v, want %q: %v", text, got, want, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2027-03-15T10:30:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		start, err := Parse(text, now, false)
		if end, _ := Parse(text, now, true); err == nil && end.Before(start) {
			t.Errorf("%q ends at %v, before it starts at %v", text, end, start)
		}
	})
}
