package deadletter

import (
	"context"
	"slices"
	"testing"

	"github.com/cdc/cdc/sink"
)

// A storedLog has each record at its index.
type storedLog struct {
	sink.DeadLetters
	records []*sink.Record
}

func (l storedLog) ReadDead(_ context.Context, _ string, each func(int64, *sink.Record) error) (err error) {
	for i := 0; i < len(l.records) && err == nil; i++ {
		err = each(int64(i), l.records[i])
	}
	return err
}

// Places begin anew when the rows of cdc_dead_letter are copied to another database.
func TestSettlementHidesOnlyItsOwnLetter(t *testing.T) {
	q := Queue{Source: "shop", Store: storedLog{records: []*sink.Record{
		{Key: []byte("new"), Value: []byte("{}")},
		{Key: []byte("settled"), Value: []byte("{}")},
		Letter{ID: "old", Place: 0}.settlement(),
		Letter{ID: "settled", Place: 1}.settlement(),
	}}}
	var ids []string
	err := q.Each(t.Context(), func(l Letter) error {
		ids = append(ids, l.ID)
		return nil
	})
	if want := []string{"new"}; err != nil || !slices.Equal(ids, want) {
		t.Errorf("the letters are %q (%v), want %q", ids, err, want)
	}
}
