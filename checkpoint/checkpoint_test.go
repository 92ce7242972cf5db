package checkpoint

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cdc/cdc/internal/problem"
)

// version1 is as users have stored it. It must open in every later build, so never edit it.
const version1 = `{"version":1,"position":{"lsn":"0/16B3748"},"tables":["public.a","public.b"],` +
	`"backfills":[{"table":"public.b","order":["at","id"],"after":[null,"Nw=="],"through":["","OQ=="],"rows":7}],"pass":["0123456789abcdef"]}`

func TestVersion1(t *testing.T) {
	want := Checkpoint{
		Version: 1, Position: json.RawMessage(`{"lsn":"0/16B3748"}`), Tables: []string{"public.a", "public.b"},
		Backfills: []Backfill{{
			Table: "public.b", Order: []string{"at", "id"},
			After: [][]byte{nil, []byte("7")}, Through: [][]byte{{}, []byte("9")}, Rows: 7,
		}},
		Pass: []string{"0123456789abcdef"},
	}
	got, err := Decode([]byte(version1))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if encoded, err := got.Encode(); string(encoded) != version1 {
		t.Errorf("encoded as %s, %v", encoded, err)
	}
}

func TestRefused(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version":2,"tables":"of another shape"}`: "newer cdc",
		``:                             "damaged",
		`null`:                         "damaged",
		`{"position":{}}`:              "damaged",
		`{"version":1}`:                "damaged",
		`{"version":1,"state":"gone"}`: "damaged",
		`{"version":1,"position":{},"backfills":[{"order":["id"],"after":[]}]}`: "damaged",
	} {
		if _, err := Decode([]byte(stored)); !problem.Lasting(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(version1))
	f.Add([]byte(`{"version":1,"state":"removed"}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		c, err := Decode(stored)
		if err != nil || stored == nil {
			return
		}
		encoded, err := c.Encode()
		if err == nil {
			_, err = Decode(encoded)
		}
		if err != nil {
			t.Fatalf("%s does not survive being stored again: %v", stored, err)
		}
	})
}

func TestCleanups(t *testing.T) {
	const stored = `{"version":1,"position":{},"polled":true,"cleanups":[{"table":"s.t","columns":["a","b"],"keys":"ATcAATgCeHk=","transactions":[9]}]}`
	cleanup := Cleanup{Table: "s.t", Columns: []string{"a", "b"}, Transactions: []uint32{9}}
	for _, value := range []string{"7", "", "8", "xy"} {
		cleanup.AddValue([]byte(value))
	}
	if data, err := (Checkpoint{Position: []byte("{}"), Polled: true, Cleanups: []Cleanup{cleanup}}).Encode(); string(data) != stored {
		t.Errorf("got %s, %v", data, err)
	}
	if c, err := Decode([]byte(stored)); err != nil || fmt.Sprintf("%q", c.Cleanups[0].Rows()) != `[["7" ""] ["8" "xy"]]` {
		t.Errorf("got %v, %v", c, err)
	}
	for _, keys := range []string{"ATc=", "BTc=", "gA=="} {
		if _, err := Decode([]byte(strings.Replace(stored, "ATcAATgCeHk=", keys, 1))); err == nil {
			t.Errorf("the keys %s passed", keys)
		}
	}
}
