package faults

import (
	"iter"
	"math/rand/v2"
	"testing"
)

func TestFaults(t *testing.T) {
	r := plan{
		layouts: []layout{
			{instances: 1, delivery: exactlyOnce, engines: []engine{postgres}, archived: true},
			{instances: 1, delivery: atLeastOnce, engines: []engine{postgres, mysqlGTID}},
			{instances: 1, delivery: exactlyOnce, engines: []engine{mysql, mysqlGTID}},
			{instances: 1, delivery: exactlyOnce, engines: []engine{postgres, mysql}, receivers: 2},
			{instances: 3, delivery: exactlyOnce, engines: []engine{postgres, postgres, mysql}, archived: true},
		},
		perSecond: 3000, // which a slow machine keeps up with, or each fault would wait for a backlog
		calm:      2,
		schedule:  eachOnce,
		enough:    func(int, int64) bool { return false },
	}.carryOut(t)

	for _, l := range r.lanes(r.calm) {
		for _, f := range l.faults {
			if r.score.kinds[f.kind].count == 0 {
				t.Errorf("no fault of the kind %q was injected", f.kind)
			}
		}
	}
}

// eachOnce has two neighbouring processes share the faults between them, to save time.
func eachOnce(index int, l lane, random *rand.Rand) iter.Seq[fault] {
	if l.process != nil && len(l.process.peers) > 0 {
		return shuffled(l.process.clusterFaults(), random)
	}
	var share []fault
	for i, f := range l.faults {
		if l.process == nil || i%2 == index%2 {
			share = append(share, f)
		}
	}
	return shuffled(share, random)
}
