package consumer_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"os/signal"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/cdc/cdc/sdk/consumer"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/outbox"
)

type Deposit struct {
	Cents int `json:"cents"`
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// An event that comes twice has its effect once.
func Example() {
	ctx := context.Background()
	db := must(sql.Open("pgx", os.Getenv("DATABASE_URL")))
	defer db.Close()
	must(db.Exec(outbox.PostgresTable + "CREATE TABLE balance AS SELECT 0 AS cents"))

	ledger := consumer.New(consumer.Postgres(db), consumer.Options{Group: "ledger"})
	consumer.Handle(ledger, consumer.Type("deposit.made"), func(ctx context.Context, tx *sql.Tx, _ event.Event, d Deposit) error {
		_, err := tx.ExecContext(ctx, "UPDATE balance SET cents = cents + $1", d.Cents)
		return err
	})
	bus := must(consumer.NewBus(ctx, ledger))
	defer bus.Close()

	tx := must(db.Begin())
	deposit := must(outbox.Postgres(outbox.Options{}).Append(ctx, tx, outbox.Event{Type: "deposit.made", Key: "account-1", Payload: Deposit{250}}))
	fmt.Println(tx.Commit(), bus.Publish(ctx, deposit, deposit), bus.Wait(ctx))

	var cents int
	fmt.Println(db.QueryRow("SELECT cents FROM balance").Scan(&cents), cents)
	// Output:
	// <nil> <nil> <nil>
	// <nil> 250
}

func ExampleConsumer_Run() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db := must(sql.Open("pgx", os.Getenv("DATABASE_URL")))
	db.SetMaxIdleConns(16)

	mailer := consumer.New(consumer.Postgres(db), consumer.Options{Group: "mailer"})
	consumer.HandleOutside(mailer, consumer.Tag("large"), func(_ context.Context, e event.Event, d Deposit) error {
		fmt.Println("mail about", e.ID, d.Cents)
		return nil
	})
	if err := mailer.Run(ctx, consumer.Kafka{Brokers: []string{"localhost:9092"}, Topics: []string{"bank.events"}}); err != nil {
		log.Print(err)
	}
}
