package consumer_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/cdc/cdc/sdk/consumer"
	"github.com/cdc/cdc/sdk/event"
)

func TestHandlerMustSubscribeToSomething(t *testing.T) {
	c := consumer.New(consumer.Postgres(nil), consumer.Options{Group: "billing"})
	consumer.Handle(c, consumer.Type(), func(context.Context, *sql.Tx, event.Event, any) error { return nil })
	if _, err := consumer.NewBus(t.Context(), c); err == nil || !strings.Contains(err.Error(), "subscribes to nothing") {
		t.Errorf("it started with the error %v", err)
	}
}
