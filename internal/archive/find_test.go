package archive

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink/kafka"
)

func TestSourceThatWentOnWithAStreamIsSearchedLater(t *testing.T) {
	orders, other := kafka.Stream{Topic: "orders"}, kafka.Stream{Topic: "other"}
	var got []string
	for _, round := range rounds([]*manifest{
		{Source: "new", Offsets: history.Marks{orders: 90}}, {Source: "old", Offsets: history.Marks{orders: 50}}, {Source: "unrelated", Offsets: history.Marks{other: 70}},
	}) {
		for _, m := range round {
			got = append(got, m.Source)
		}
		got = append(got, "|")
	}
	if got := strings.Join(got, " "); got != "old unrelated | new |" {
		t.Error(got)
	}
}

func TestSearchTellsOfGapsAndOfALostManifest(t *testing.T) {
	a, _ := inFolder(t)
	a.sources = []string{"whole", "lost"}
	gap := Gap{Stream: kafka.Stream{Topic: "orders"}, From: 5, To: 9, Before: time.Now()}
	err := cmp.Or(a.store(t.Context(), &manifest{Version: Version, Source: "whole", Gaps: []Gap{gap}}), a.main.Put(t.Context(), "warm/source=lost/day=2027-01-01/a.parquet", nil))
	if err != nil {
		t.Fatal(err)
	}
	var warning *problem.Problem
	_, err = a.Find(t.Context(), &history.Query{Topics: func(_, _ string) bool { return true }, Gap: func(p *problem.Problem) { warning = p }}, nil)
	if got := fmt.Sprint(warning, err); !strings.Contains(got, "offsets 5 to 8") || !strings.Contains(got, "lacks the latest manifest of lost") {
		t.Error(got)
	}
}
