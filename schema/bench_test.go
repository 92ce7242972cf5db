package schema

import "testing"

func BenchmarkValidate(b *testing.B) {
	s, err := compileText(`{"type": "object", "additionalProperties": false, "required": ["n", "order_id", "status", "total_amount", "customer", "items"],
"properties": {
	"n": {"type": "integer", "minimum": 0}, "key": {"type": "string"}, "order_id": {"type": "string", "minLength": 1, "maxLength": 64},
	"status": {"enum": ["created", "paid", "shipped"]}, "currency": {"enum": ["EUR", "USD"]}, "total_amount": {"type": "number", "minimum": 0},
	"customer": {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "name": {"type": "string"}, "email": {"type": "string"}}},
	"items": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/item"}},
	"shipping": {"type": "object", "properties": {
		"street": {"type": "string"}, "city": {"type": "string"}, "postcode": {"type": "string"}, "express": {"type": "boolean"}}},
	"coupon": {"type": ["string", "null"]}},
"$defs": {"item": {"type": "object", "required": ["sku", "quantity"], "properties": {
	"sku": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1}, "price": {"type": "number"}}}}}`)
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
