package archive

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/sink"
)

func orders(count int) (events []*history.Event) {
	for n := range count {
		e := &history.Event{Sequence: int64(n), ID: []byte(uuid.Must(uuid.NewV7()).String()), Type: []byte("order.created"), Time: start.Add(time.Duration(n) * 1036800 * time.Microsecond)}
		e.Topic, e.TopicID, e.Partition, e.Offset, e.Sent, e.Key = "shop.events", "0Jq3oX9xQ0m7p1sVbN2c4A", int32(n%6), int64(n/6), start, fmt.Append(nil, "order-", n)
		e.Value = fmt.Appendf(nil, `{"event_id":"%s","event_type":"%s","schema_version":"1.0","timestamp":"%s","source":"shop","payload":{"n":%d,"key":"%s","order_id":"%.32s",`+
			`"status":"created","currency":"EUR","total_amount":299.95,"customer":{"id":%[4]d,"name":"Customer %[4]d","email":"c%[4]d@example.com"},`+
			`"items":[{"sku":"A-%[4]d","quantity":2,"price":99.5},{"sku":"B-%[5]s","quantity":1,"price":100.95}],`+
			`"shipping":{"street":"%[4]d Harbour Road","city":"Rotterdam","postcode":"3011 AA","express":false},"coupon":null}}`,
			e.ID, e.Type, e.Time.Format(time.RFC3339Nano), 5_000_000+n, e.Key, sha(int64(n)))
		e.Headers = []sink.Header{{Key: "event_id", Value: e.ID}, {Key: "event_type", Value: e.Type}}
		events = append(events, e)
	}
	return events
}

func BenchmarkWriting(b *testing.B) {
	events := orders(40_000)
	for _, tier := range []history.Tier{history.Warm, history.Cold} {
		b.Run(string(tier), func(b *testing.B) {
			for w := newWriter(tier); b.Loop(); {
				for _, e := range events {
					if err := w.add(e); err != nil {
						b.Fatal(err)
					}
				}
				f, _, err := w.finish(&change{})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(f.Size)/float64(len(events)), "B/event")
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(events)), "µs/event")
		})
	}
}
