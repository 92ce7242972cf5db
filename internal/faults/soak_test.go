//go:build soak

package faults

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestSoak(t *testing.T) {
	const faults, events, length = 1000, 10_000_000, 12 * time.Minute
	scale, err := strconv.ParseFloat(cmp.Or(os.Getenv("CDC_SOAK_SCALE"), "1"), 64)
	check(t, err)
	plan{
		layouts: []layout{
			{1, exactlyOnce, []engine{postgres}},
			{1, exactlyOnce, []engine{mysql}},
			{1, exactlyOnce, []engine{mysqlGTID}},
			{1, exactlyOnce, []engine{postgres, mysql}},
			{1, atLeastOnce, []engine{postgres}},
			{1, atLeastOnce, []engine{mysql, mysqlGTID}},
			{3, exactlyOnce, []engine{postgres, mysql, mysqlGTID}},
			{3, atLeastOnce, []engine{postgres, mysql}},
		},
		perSecond: events / length.Seconds(),
		calm:      10,
		schedule:  byWeight,
		enough: func(injected int, written int64) bool {
			return float64(injected) >= faults*scale && float64(written) >= events*scale
		},
	}.carryOut(t)
}

// byWeight deals from a deck that holds each fault as often as its weight says, again and again.
func byWeight(_ int, l lane, random *rand.Rand) iter.Seq[fault] {
	var deck []fault
	for _, f := range l.faults {
		deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
	}
	return func(yield func(fault) bool) {
		for {
			for f := range shuffled(deck, random) {
				if !yield(f) {
					return
				}
			}
		}
	}
}
