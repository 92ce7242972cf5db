package main

import (
	"fmt"
	"strings"
)

// A workload is a shape of table and of traffic.
type workload struct {
	name, title    string
	rows           int // in one backlog, over all sources
	perTransaction int
	payload        string // JSON in which {n} is the row's number, {key} its key and {hash} 32 characters of its own

	large          bool // so that spelling the payload keeps the server busy, and its limit is worth knowing
	polled         bool // with a mark, and an index on it
	textColumn     bool
	integerIDs     bool
	keyFromPayload bool // for cdc; Debezium's router needs the column
	noise          int  // rows in another table for each event
	sources        int
	topics         int

	// The targets of a headline workload: cdc's throughput over Debezium's.
	onMySQL, onPostgres float64
}

// orderPayload is about 460 bytes as SELECT gives it.
const orderPayload = `{"n":{n},"key":"{key}","order_id":"{hash}","status":"created","currency":"EUR","total_amount":299.95,` +
	`"customer":{"id":{n},"name":"Customer {n}","email":"c{n}@example.com"},` +
	`"items":[{"sku":"A-{n}","quantity":2,"price":99.5},{"sku":"B-{key}","quantity":1,"price":100.95}],` +
	`"shipping":{"street":"{n} Harbour Road","city":"Rotterdam","postcode":"3011 AA","express":false},"coupon":null}`

var headlineWorkloads = []workload{
	{name: "backlog-1", title: "1 per transaction", rows: 250_000, perTransaction: 1, payload: orderPayload, onMySQL: 3, onPostgres: 1.2},
	{name: "backlog-1000", title: "1,000 per transaction", rows: 500_000, perTransaction: 1000, payload: orderPayload, onMySQL: 3, onPostgres: 1.5},
}

var otherWorkloads = []workload{
	{name: "100b", title: "100-byte payloads", rows: 200_000, perTransaction: 100, payload: `{"n":{n},"key":"{key}","order_id":"{hash}","status":"created"}`},
	{name: "10kb", title: "10 kB payloads", rows: 20_000, perTransaction: 10, payload: holding(orderPayload, 21), large: true},
	{name: "500kb", title: "500 kB payloads", rows: 400, perTransaction: 1, payload: holding(orderPayload, 1080), large: true},
	{name: "nested", title: "JSON nested 60 deep", rows: 80_000, perTransaction: 100,
		payload: holding(strings.Repeat(`{"a":[`, 30)+`"{hash}"`+strings.Repeat("]}", 30), 1)},
	{name: "numbers", title: "number-heavy JSON", rows: 80_000, perTransaction: 100, payload: holding(`{n}.25,-{n},0.{n}1,{n}123456`, 10)},
	{name: "non-ascii", title: "non-ASCII JSON", rows: 80_000, perTransaction: 100, payload: holding(`"订单 {n} 已创建，заказ создан 🚚"`, 8)},
	{name: "text", title: "payload in a text column", rows: 80_000, perTransaction: 100, payload: orderPayload, textColumn: true},
	{name: "integer-ids", title: "integer ids", rows: 80_000, perTransaction: 100, payload: orderPayload, integerIDs: true},
	{name: "payload-key", title: "key from the payload", rows: 80_000, perTransaction: 100, payload: orderPayload, keyFromPayload: true},
	{name: "busy", title: "outbox is 1% of the log's rows", rows: 15_000, perTransaction: 1, payload: orderPayload, noise: 99},
	{name: "8-sources", title: "8 sources at once", rows: 160_000, perTransaction: 100, payload: orderPayload, sources: 8},
	{name: "100-topics", title: "100 topics", rows: 80_000, perTransaction: 100, payload: orderPayload, topics: 100},
}

// holding returns a payload with a list of some items. The items differ, so that they do not compress to nothing.
func holding(item string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.NewReplacer("{n}", fmt.Sprint("{n}", i*7919%1000), "{hash}", fmt.Sprintf("%08x{n}%016x", i*2654435761, i*i*6364136223846793)).Replace(item)
	}
	return `{"n":{n},"key":"{key}","list":[` + strings.Join(items, ",") + "]}"
}
