package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
)

// growing is a catalog whose topic gets a second part after the first look. Each part has one record, which says how it was opened.
type growing struct{ parts []Part }

func (g *growing) List(context.Context) ([]Part, error) {
	g.parts = append(g.parts, Part{"wanted", int32(len(g.parts))})
	return append(Whole([]string{"other"}), g.parts...), nil
}

func (*growing) Open(_ context.Context, part Part, fromBeginning bool) ([]Reader, error) {
	return []Reader{func(_ context.Context, emit func(*Record)) error {
		emit(&Record{Value: fmt.Append(nil, part, fromBeginning)})
		return nil
	}}, nil
}

func TestTailReadsALaterPartFromItsBeginning(t *testing.T) {
	var announced, got []string
	enough := errors.New("enough")
	tail := Tail{
		Wants:     func(topic string) bool { return topic == "wanted" },
		Following: func(topics []string) { announced = append(announced, topics...) },
	}
	err := tail.Run(t.Context(), new(growing), func(r *Record) error {
		if got = append(got, string(r.Value)); len(got) == 2 {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) || !slices.Equal(got, []string{"{wanted 0} false", "{wanted 1} true"}) || !slices.Equal(announced, []string{"wanted"}) {
		t.Errorf("it announced %q, passed on %q and returned %v", announced, got, err)
	}
}
