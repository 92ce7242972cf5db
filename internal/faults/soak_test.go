//go:build soak

package faults

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdc/cdc/internal/testenv"
)

func TestSoak(t *testing.T) {
	const faults, events, length = 1000, 10_000_000, 12 * time.Minute
	scale := soakScale(t)
	plan{
		layouts: []layout{
			{instances: 1, delivery: exactlyOnce, engines: []engine{postgres}},
			{instances: 1, delivery: exactlyOnce, engines: []engine{mysql}},
			{instances: 1, delivery: exactlyOnce, engines: []engine{mysqlGTID}},
			{instances: 1, delivery: exactlyOnce, engines: []engine{postgres, mysql}},
			{instances: 1, delivery: atLeastOnce, engines: []engine{postgres}},
			{instances: 1, delivery: atLeastOnce, engines: []engine{mysql, mysqlGTID}},
			{instances: 3, delivery: exactlyOnce, engines: []engine{postgres, mysql, mysqlGTID}},
			{instances: 3, delivery: atLeastOnce, engines: []engine{postgres, mysql}},
		},
		perSecond: events / length.Seconds(),
		calm:      10,
		schedule:  byWeight,
		enough: func(injected int, written int64) bool {
			return float64(injected) >= faults*scale && float64(written) >= events*scale
		},
	}.carryOut(t)
}

// TestSoakDownstream is about what follows the topics, and so has fewer sources.
func TestSoakDownstream(t *testing.T) {
	const events = 1_000_000
	scale := soakScale(t)
	plan{
		layouts: []layout{
			{instances: 1, delivery: exactlyOnce, engines: []engine{postgres}, receivers: 3, archived: true},
			{instances: 3, delivery: atLeastOnce, engines: []engine{mysql}, receivers: 3, archived: true},
		},
		perSecond: 8000,
		calm:      10,
		schedule:  byWeight,
		enough:    func(_ int, written int64) bool { return float64(written) >= events*scale },
	}.carryOut(t)
}

// TestSoakSinks gives each of the other brokers 100 faults, beside those of the databases.
func TestSoakSinks(t *testing.T) {
	faults, layouts := int(100*soakScale(t)), []layout{}
	for i, kind := range testenv.BrokerKinds {
		layouts = append(layouts, layout{instances: 1, delivery: atLeastOnce, engines: []engine{engines[i%len(engines)]}, sink: kind})
	}
	injected := make([]atomic.Int32, len(layouts))
	plan{
		layouts:   layouts,
		perSecond: 1600,
		calm:      15,
		schedule: func(i int, l lane, random *rand.Rand) iter.Seq[fault] {
			return func(yield func(fault) bool) {
				for f := range byWeight(i, l, random) {
					if !yield(f) || l.process != nil && int(injected[i].Add(1)) == faults {
						return
					}
				}
			}
		},
		enough: func(int, int64) bool {
			for i := range injected {
				if int(injected[i].Load()) < faults {
					return false
				}
			}
			return true
		},
	}.carryOut(t)
}

func soakScale(t *testing.T) float64 {
	scale, err := strconv.ParseFloat(cmp.Or(os.Getenv("CDC_SOAK_SCALE"), "1"), 64)
	check(t, err)
	return scale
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
