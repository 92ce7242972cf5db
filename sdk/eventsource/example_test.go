package eventsource_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/eventsource"
	"github.com/cdc/cdc/sdk/outbox"
)

type Order struct {
	Status  string
	Cents   int
	Carrier string
}

func apply(o *Order, e event.Event) error {
	switch e.Type {
	case "order.created":
		o.Status = "created"
	case "order.paid":
		o.Status = "paid"
	case "order.shipped":
		o.Status = "shipped"
	}
	return json.Unmarshal(e.Payload, o)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func march(day int) time.Time { return time.Date(2027, time.March, day, 12, 0, 0, 0, time.UTC) }

// An order is restored as it stood on a given day.
func Example() {
	ctx := context.Background()
	db := must(sql.Open("pgx", os.Getenv("DATABASE_URL")))
	must(db.Exec(outbox.PostgresTable))
	tx, events := must(db.Begin()), outbox.Postgres(outbox.Options{})
	must(events.Append(ctx, tx, outbox.Event{Type: "order.created", Key: "A-17", Time: march(2), Payload: map[string]int{"cents": 29900}}))
	must(events.Append(ctx, tx, outbox.Event{Type: "order.paid", Key: "A-17", Time: march(4), Payload: struct{}{}}))
	must(events.Append(ctx, tx, outbox.Event{Type: "order.shipped", Key: "A-17", Time: march(9), Payload: map[string]string{"carrier": "post"}}))
	must(0, tx.Commit())

	snapshots := must(eventsource.PostgresSnapshots(ctx, db))
	orders := must(eventsource.New(eventsource.PostgresTable(db, eventsource.TableOptions{}), apply, eventsource.Options{Name: "order", Snapshots: snapshots}))
	fmt.Printf("now: %+v\n", must(orders.Load(ctx, "A-17")).State)
	fmt.Printf("on 5 March: %+v\n", must(orders.LoadAt(ctx, "A-17", march(5))).State)
	// Output:
	// now: {Status:shipped Cents:29900 Carrier:post}
	// on 5 March: {Status:paid Cents:29900 Carrier:}
}
