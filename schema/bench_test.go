package schema

import (
	"os"
	"testing"
)

func BenchmarkValidate(b *testing.B) {
	text, err := os.ReadFile("../bench/order.schema.json")
	if err != nil {
		b.Fatal(err)
	}
	s, err := compileText(string(text))
	if err != nil {
		b.Fatal(err)
	}
	payload := []byte(`{"n": 123456, "key": "k-1234", "items": [{"sku": "A-123456", "price": 99.5, "quantity": 2}, {"sku": "B-1234", "price": 100.95, "quantity": 1}], ` +
		`"coupon": null, "status": "created", "currency": "EUR", "customer": {"id": 123456, "name": "Customer 123456", "email": "c123456@example.com"}, ` +
		`"order_id": "9e107d9d372bb6826bd81d3542a419d6", "shipping": {"city": "Rotterdam", "street": "123456 Harbour Road", "express": false, "postcode": "3011 AA"}, "total_amount": 299.95}`)
	b.SetBytes(int64(len(payload)))
	for b.Loop() {
		if err := s.Validate(payload); err != nil {
			b.Fatal(err)
		}
	}
}
