package history

import (
	"container/heap"
	"context"

	"github.com/cdc/cdc/sink/kafka"
)

// A Feed returns its next event, which is valid until the next call, or nil at its end.
type Feed func() (*Event, error)

// Merge passes each the feeds' events, the oldest first as far as each feed's own order allows.
func Merge(feeds []Feed, each func(*Event) error) error {
	var h heads
	for i, feed := range feeds {
		if e, err := feed(); err != nil {
			return err
		} else if e != nil {
			h = append(h, head{e, e.Happened().UnixMicro(), i})
		}
	}
	for heap.Init(&h); len(h) > 0; heap.Fix(&h, 0) {
		if err := each(h[0].event); err != nil {
			return err
		}
		e, err := feeds[h[0].feed]()
		switch {
		case err != nil:
			return err
		case e != nil:
			h[0].event, h[0].time = e, e.Happened().UnixMicro()
		case len(h) == 1:
			return nil
		default:
			heap.Pop(&h)
		}
	}
	return nil
}

// Read passes each the events of some spans, merged.
func Read(ctx context.Context, reader *kafka.Reader, spans []kafka.Span, each func(*Event) error) error {
	var feeds []Feed
	for _, span := range spans {
		cursor, e := reader.Open(span, len(spans)), new(Event)
		feeds = append(feeds, func() (*Event, error) {
			m, err := cursor.Next(ctx)
			if m == nil {
				return nil, err
			}
			e.set(m)
			return e, nil
		})
	}
	return Merge(feeds, each)
}

type head struct {
	event *Event
	time  int64
	feed  int
}

type heads []head

func (h heads) Len() int { return len(h) }
func (h heads) Less(i, j int) bool {
	return h[i].time < h[j].time || h[i].time == h[j].time && h[i].feed < h[j].feed
}
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(head)) }
func (h *heads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
