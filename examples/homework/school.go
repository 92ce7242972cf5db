package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"

	"github.com/cdc/cdc/sdk/consumer"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sdk/outbox"
)

// This file is the three services. It imports only the libraries, so it can be copied into any module.

// Each service has a database of its own.
var schemas = map[string]string{
	"homework":     outbox.PostgresTable + "CREATE TABLE submission (id TEXT PRIMARY KEY, answer TEXT NOT NULL)",
	"grading":      outbox.PostgresTable + "CREATE TABLE grade (submission TEXT NOT NULL, score INT NOT NULL)",
	"notification": "",
}

// Submitted is the payload of homework.submitted.
type Submitted struct {
	Submission string `json:"submission"`
	Answer     string `json:"answer"`
}

// Graded is the payload of homework.graded.
type Graded struct {
	Submission string `json:"submission"`
	Score      int    `json:"score"`
}

var events = outbox.Postgres(outbox.Options{})

// submit stores the homework and its event, or neither.
func submit(ctx context.Context, db *sql.DB, s Submitted) (event.Event, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return event.Event{}, err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit it does nothing
	if _, err := tx.ExecContext(ctx, "INSERT INTO submission VALUES ($1, $2)", s.Submission, s.Answer); err != nil {
		return event.Event{}, err
	}
	e, err := events.Append(ctx, tx, outbox.Event{Type: "homework.submitted", Key: s.Submission, Payload: s})
	if err != nil {
		return e, err
	}
	return e, tx.Commit()
}

// grading stores a grade and emits its own event, in the transaction that marks the submission as processed.
func grading(db *sql.DB) *consumer.Consumer[*sql.Tx] {
	c := consumer.New(consumer.Postgres(db), consumer.Options{Group: "grading"})
	consumer.Handle(c, consumer.Type("homework.submitted"), func(ctx context.Context, tx *sql.Tx, e event.Event, s Submitted) error {
		g := Graded{s.Submission, min(100, 20*len(strings.Fields(s.Answer)))}
		if _, err := tx.ExecContext(ctx, "INSERT INTO grade VALUES ($1, $2)", g.Submission, g.Score); err != nil {
			return err
		}
		_, err := events.Append(ctx, tx, outbox.Event{Type: "homework.graded", Key: e.Key, Payload: g})
		return err
	})
	return c
}

// notification stands for a service that sends mail, which no transaction can take back.
func notification(db *sql.DB, mail io.Writer) *consumer.Consumer[*sql.Tx] {
	c := consumer.New(consumer.Postgres(db), consumer.Options{Group: "notification"})
	consumer.HandleOutside(c, consumer.Type("homework.submitted"), func(_ context.Context, _ event.Event, s Submitted) error {
		_, err := fmt.Fprintf(mail, "  mail: %s has arrived\n", s.Submission)
		return err
	})
	consumer.HandleOutside(c, consumer.Type("homework.graded"), func(_ context.Context, _ event.Event, g Graded) error {
		_, err := fmt.Fprintf(mail, "  mail: %s has scored %d\n", g.Submission, g.Score)
		return err
	})
	return c
}
