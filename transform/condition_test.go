package transform_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/transform"
)

const conditionColumns = "id type payload:json tags total:number count:integer done:bool at:instant local:wall_time note source"

func TestWhen(t *testing.T) {
	row := []string{
		"e", "order.created", `{"total": 299.00, "big": 9007199254740993, "code": "7", "vip": true, "gone": null, "labels": ["a", 2], "a-b": {"c d": "é\n"}}`,
		"eu,very large", "NaN", "0", "t", "2027-03-15 10:30:00.5+00", "2027-03-15 18:30:00", null, "billing",
	}
	for want, conditions := range map[bool][]string{
		true: {
			`event_type == "order.created"`, `type = 'order.created'`, `event_type <> "ping" AND NOT count`, `source == "billing" && row.source == source`,
			`payload.total == 299`, `payload.total >= 2.99e2`, `payload.total < 299.000000000000000001`, `payload.big > 9007199254740992`, `-1 < count`,
			`payload.code == "7"`, `payload.code != 7`, `payload.vip`, `done`, `done == true`, `count == false`, `done == payload.vip`,
			`payload.gone == null`, `payload.missing == null`, `note == null`, `payload.total != null`, `!(payload.missing == 1)`, `!payload.missing`,
			`"very large" in tags`, `tags contains "eu"`, `2.0 in payload.labels`, `"a" in payload.labels`, `count in [1, 0]`, `event_type in ["a", "order.created"]`,
			`event_type startsWith "order."`, `event_type endsWith "ted"`, `event_type contains "r.c"`, `event_type matches '^order\.\w+$'`,
			"`payload.a-b.c d` == \"é\\n\"", `at > "2027-03-15T10:30:00Z"`, `local == "2027-03-15T10:30:00Z"`, `local < at`, `local > "2027-03-15"`,
			`timestamp == "2027-03-16T00:00:00.5Z"`, `done || count == 1 && count == 2`, `table_name == "outbox"`,
		},
		false: {
			`payload.big == 9007199254740992`, `payload.total > 299`, `payload.code == 7`, `payload.code < 8`, `total == 0`, `total > 0`,
			`payload.missing == 1`, `payload.missing != 1`, `payload.missing < 1`, `payload.gone != "x"`, `note != "x"`, `note startsWith ""`, `payload.missing`,
			`"large" in tags`, `tags contains "e"`, `"b" in payload.labels`, `"c d" in payload.a-b`, `payload.labels == payload.labels`, `payload.total contains "2"`,
			`(done || count == 1) && count == 2`, `!done`,
		},
	} {
		for _, when := range conditions {
			b := newRig(t, conditionColumns, transform.Options{When: when, TimeZone: "Asia/Shanghai"}, transform.Env{}).append(row...)
			wantEqual(t, when, [2]int{len(b.Records), len(b.Dead)}, map[bool][2]int{true: {1, 0}}[want])
		}
	}
}

func TestWhenIsCheckedAtStart(t *testing.T) {
	for when, want := range map[string]string{
		`count >`: "it ends where a name or a value should come", `count 1`: "it has 1 where an operator should come", `(done`: "where ) should come",
		`type == “a”`: "a quote may be curly", `type == "a\d"`: "unknown escape", `count & 1`: "cannot read", `count in []`: "a name or a value",
		strings.Repeat("(", 200) + "done": "nested over 100 deep",
		`cuont == 1`:                      "the nearest is count", `type == ping`: "`when: \"type == 'ping'\"`", `count == "1"`: `count is a number, and "1" is text`,
		`type > 1`: "type is text", `note`: "note is text, and true is true or false", `at > "yesterday"`: "is not a time", `tags == "a"`: "in tags",
		`count < null`: "null has no order", `"a" in type`: "not a list", `count startsWith "1"`: "does not take", `type matches "("`: "no regular expression",
		`count.x == 1`: "cannot hold JSON",
	} {
		_, err := transform.New(tableOf(conditionColumns), transform.Options{When: when}, transform.Env{Source: "shop"})
		problemtest.Want(t, err, want)
	}
}

func TestARowThatTheConditionCannotReadIsNotSkipped(t *testing.T) {
	r := newRig(t, "id type payload", transform.Options{When: `event_type != "ping" && payload.n > 0`}, transform.Env{})
	wantContains(t, r.letter("e", null, `{"n":1}`).Reason.Cause, "event_type is missing")
	wantContains(t, r.letter("e", "t", `{"n":`).Reason.Cause, "does not hold JSON")
	wantEqual(t, "what a skipped row leaves, however bad its other parts", r.append(null, "ping", "not JSON").Size(), 0)
}

func TestNumbersAreComparedExactly(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][019]{0,24})(\.[019]{1,24})?(e-?[0-3])?`)
	rapid.Check(t, func(rt *rapid.T) {
		a, b := number.Draw(rt, "a"), number.Draw(rt, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		r := newRig(t, "id type payload:json", transform.Options{When: "payload.n <= " + b}, transform.Env{})
		if got := len(r.append("e", "t", fmt.Sprintf(`{"n":%s}`, a)).Records) == 1; got != (x.Cmp(y) <= 0) {
			rt.Errorf("%s <= %s gave %t", a, b, got)
		}
	})
}

// FuzzSettings binds any text as each kind of setting, and puts a row through what is accepted.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{`count in [1, 2] || !(payload.a == "x")`, `note ?? '{a}''' ?? {count|08x|json}`, `"a" in payload`, "``", "??", "at <= local"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, opts := range []transform.Options{
			{When: text}, {Columns: transform.Columns{Key: text}}, {Columns: transform.Columns{Payload: text}, Format: "raw", Tombstones: "true"},
			{Topic: text}, {Headers: transform.Headers{{Name: "h", From: text}}}, {TimeFormat: text, Columns: transform.Columns{Timestamp: "note"}},
		} {
			table := tableOf(conditionColumns)
			m, err := transform.New(table, opts, transform.Env{Source: "shop", Topics: &broker{}})
			if err != nil {
				continue
			}
			m.Describe()
			b := (&rig{m, t, table}).append("e", "t", `{"a":"x"}`, "", "1.5", "7", "f", "2027-03-15 10:30:00", "2027-03-15", "n", null)
			if opts.When == "" && len(b.Records)+len(b.Dead) != 1 {
				t.Errorf("%+v gave %d records and %d dead letters", opts, len(b.Records), len(b.Dead))
			}
		}
	})
}
