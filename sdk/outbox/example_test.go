package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/cdc/cdc/sdk/outbox"
)

var events = outbox.Postgres(outbox.Options{})

// placeOrder writes the order and its event, or neither.
func placeOrder(ctx context.Context, db *sql.DB, id string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit it does nothing
	if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES ($1)", id); err != nil {
		return err
	}
	if _, err := events.Append(ctx, tx, outbox.Event{Type: "order.created", Key: id, Payload: map[string]any{"order_id": id}}); err != nil {
		return err
	}
	return tx.Commit()
}

func Example() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.Exec(outbox.PostgresTable + "CREATE TABLE orders (id TEXT)"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(placeOrder(context.Background(), db, "A-17"))
	fmt.Println(placeOrder(context.Background(), db, ""))

	var orders, payload string
	fmt.Println(db.QueryRow("SELECT (SELECT count(*) FROM orders), payload FROM domain_event").Scan(&orders, &payload), orders, payload)
	// Output:
	// <nil>
	// outbox: appending "order.created" to domain_event: invalid event: it has no Key; give the id of what it is about
	// <nil> 1 {"order_id": "A-17"}
}
