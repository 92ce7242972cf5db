package transform_test

import (
	"testing"
	"time"

	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/transform"
)

func TestTimestamp(t *testing.T) {
	const dead = ""
	tests := []struct{ kind, zone, value, want string }{
		{"instant", "", "2027-03-15 10:30:00.120000+00", "2027-03-15T10:30:00.12Z"},
		{"instant", "Asia/Shanghai", "2027-03-15 10:30:00", "2027-03-15T10:30:00Z"},
		{"instant", "", "9999-12-31 23:59:59.999999+00", "9999-12-31T23:59:59.999999Z"},
		{"wall_time", "", "2027-03-15 10:30:00", "2027-03-15T10:30:00Z"},
		{"wall_time", "Asia/Shanghai", "2027-03-15 10:30:00", "2027-03-15T02:30:00Z"},
		{"wall_time", "-03:30", "2028-02-29", "2028-02-29T03:30:00Z"},
		{"text", "Asia/Shanghai", "2027-03-15T10:30:00.123456789Z", "2027-03-15T10:30:00.123456789Z"},
		{"text", "Asia/Shanghai", "2027-03-15T10:30:00", "2027-03-15T02:30:00Z"},
		{"text", "", "2027-03-15t10:30:00.1234567899z", "2027-03-15T10:30:00.123456789Z"},
		{"text", "", "2027-03-15 10:30:00+0530", "2027-03-15T05:00:00Z"},
		{"text", "", "2027-03-15 10:30:00 -08", "2027-03-15T18:30:00Z"},
		{"text", "", "1900-01-01 00:09:21+00:09:21", "1900-01-01T00:00:00Z"},
		{"text", "", "2027-03-15T10:30Z", "2027-03-15T10:30:00Z"},

		// Skipped and repeated times take the offset from before the change, east or west of Greenwich.
		{"wall_time", "Europe/Paris", "2027-03-28 02:30:00", "2027-03-28T01:30:00Z"},
		{"wall_time", "Europe/Paris", "2027-03-28 03:00:00", "2027-03-28T01:00:00Z"},
		{"wall_time", "Europe/Paris", "2027-10-31 02:30:00", "2027-10-31T00:30:00Z"},
		{"wall_time", "Europe/Paris", "2027-10-31 03:00:00", "2027-10-31T02:00:00Z"},
		{"wall_time", "America/New_York", "2027-03-14 02:30:00", "2027-03-14T07:30:00Z"},
		{"wall_time", "America/New_York", "2027-11-07 01:30:00", "2027-11-07T05:30:00Z"},
		{"wall_time", "America/New_York", "2027-11-07 02:00:00", "2027-11-07T07:00:00Z"},

		{"instant", "", "infinity", dead},
		{"instant", "", "0044-03-15 10:30:00+00 BC", dead},
		{"instant", "", "0000-00-00 00:00:00", dead},
		{"instant", "", "10000-01-01 00:00:00+00", dead},
		{"wall_time", "", "2027-00-10", dead},
		{"wall_time", "", "2027-02-29", dead},
		{"wall_time", "-01:00", "9999-12-31 23:00:00", dead},
		{"text", "", "0001-01-01T00:00:00+01:00", dead},
		{"text", "", "2027-03-15 24:00:00", dead},
		{"text", "", "2027-03-15 10:30:00.", dead},
		{"text", "", "2027-03-15 10:30:00 CET", dead},
		{"text", "", "17726196", dead},
		{"text", "", "", dead},
	}
	for _, tt := range tests {
		t.Run(tt.value+" "+tt.zone, func(t *testing.T) {
			r := newRig(t, "id type payload created_at:"+tt.kind, transform.Options{TimeZone: tt.zone}, transform.Env{})
			own, ok := r.Time(rowOf(r.table, "e", "t", "1", tt.value))
			wantEqual(t, "has its own time", ok, tt.want != dead)
			if tt.want == dead {
				wantContains(t, r.letter("e", "t", "1", tt.value).Reason.Cause, "column created_at holds", "not a time")
				return
			}
			wantEqual(t, "own time", own.UTC().Format(time.RFC3339Nano), tt.want)
			wantContains(t, string(r.record("e", "t", "1", tt.value).Value), `"timestamp":"`+tt.want+`"`)
		})
	}
}

func TestCommitTimeIsNotTheRowsOwn(t *testing.T) {
	r := newRig(t, "id type payload created_at:instant", transform.Options{}, transform.Env{})
	_, ok := r.Time(rowOf(r.table, "e", "t", "1", null))
	wantEqual(t, "has its own time", ok, false)
}

func TestInstantInATemplateIgnoresTheZone(t *testing.T) {
	opts := transform.Options{Columns: transform.Columns{Timestamp: "{at}"}, TimeZone: "Asia/Shanghai"}
	r := newRig(t, "id type payload at:instant", opts, transform.Env{})
	wantContains(t, string(r.record("e", "t", "1", "2027-03-15 10:30:00").Value), "2027-03-15T10:30:00Z")
}

func TestServerNotOnUTC(t *testing.T) {
	env := transform.Env{Source: "shop", ServerZone: "Asia/Shanghai"}
	_, err := transform.New(tableOf("id type payload created_at:wall_time"), transform.Options{}, env)
	problemtest.Want(t, err, "`time_zone: \"Asia/Shanghai\"`")

	r := newRig(t, "id type payload created_at:wall_time", transform.Options{TimeZone: "UTC"}, env)
	wantContains(t, string(r.record("e", "t", "1", "2027-03-15 10:30:00").Value), "2027-03-15T10:30:00Z")

	// Whether text has a zone shows only in each row.
	r = newRig(t, "id type payload created_at", transform.Options{}, env)
	r.record("e", "t", "1", "2027-03-15T10:30:00Z")
	problemtest.Want(t, r.stop("e", "t", "1", "2027-03-15 10:30:00"), "holds times without a zone")
}
