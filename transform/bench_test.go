package transform_test

import (
	"strings"
	"testing"

	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

// order is 460 bytes long.
var order = `{"currency": "EUR", "order_id": "A-1700421", "lines": [` +
	strings.Repeat(`{"sku": "SKU-123456", "name": "Walnut shelf", "price": 59.80, "count": 1}, `, 5) +
	`{}], "total_amount": 299.0000}`

const createdAt = "2027-03-15 10:30:00.123456+00"

var usualRows = []struct {
	name, columns string
	opts          transform.Options
	row           []string
	pooled        bool // whether it takes a JSON decoder from a pool
}{{
	name:    "uuid",
	columns: "id type payload:json created_at:instant aggregate_id",
	row:     []string{uuidText, "order.created", order, createdAt, "A-1700421"},
}, {
	name:    "bigint",
	columns: "id:integer type payload:json created_at:instant aggregate_id",
	row:     []string{"1700421", "order.created", order, createdAt, "A-1700421"},
}, {
	name:    "bigint_key_path",
	columns: "id:integer type payload:json created_at:instant",
	opts:    transform.Options{Columns: transform.Columns{Key: "payload.order_id"}},
	row:     []string{"1700421", "order.created", order, createdAt},
}, {
	name:    "zone_and_topic",
	columns: "id:binary type payload:json created_at:wall_time aggregate_id",
	opts:    transform.Options{TimeZone: "Europe/Paris", Topic: "{source_name}.{event_type}"},
	row:     []string{uuidBytes, "order.created", order, "2027-03-15 10:30:00.123456", "A-1700421"},
}, {
	name:    "route",
	columns: "id type payload:json created_at:instant aggregate_id",
	opts:    transform.Options{Routes: []transform.Route{{When: `payload.total_amount >= 1000 && key endsWith "7"`, Topic: "review"}}},
	row:     []string{uuidText, "order.created", order, createdAt, "A-1700421"},
}, {
	name:    "text_payload",
	columns: "id type payload created_at:instant aggregate_id",
	row:     []string{uuidText, "order.created", order, createdAt, "A-1700421"},
	pooled:  true,
}}

func BenchmarkAppend(b *testing.B) {
	for _, tt := range usualRows {
		b.Run(tt.name, func(b *testing.B) {
			r := newRig(b, tt.columns, tt.opts, transform.Env{})
			row := rowOf(r.table, tt.row...)
			var batch sink.Batch
			b.ReportAllocs()
			for b.Loop() {
				if len(batch.Records) == 1000 {
					batch.Reset()
				}
				if err := r.Append(&batch, row, position("")); err != nil || len(batch.Dead) > 0 {
					b.Fatal(err, batch.Dead)
				}
			}
		})
	}
}
