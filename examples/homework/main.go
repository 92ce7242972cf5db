// Command homework runs three small services with cdc between them, on a throwaway PostgreSQL and
// an embedded broker. The services are in school.go, and this file only sets the stage.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/cdc/cdc/internal/testenv"
	"github.com/cdc/cdc/sdk/consumer"
)

const configuration = `sink:
  kafka: {brokers: [%s]}
sources:
  - {name: homework, url: %q, tables: [{name: domain_event}]}
  - {name: grading, url: %q, tables: [{name: domain_event}]}
receivers:
  - {name: grading, url: %[3]q}
  - {name: notification, url: %q}
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

type stage struct {
	out       io.Writer
	brokers   []string
	databases map[string]*sql.DB
	cdc       *testenv.CDC
}

func run(ctx context.Context, out io.Writer) error {
	fmt.Fprintln(out, "Starting PostgreSQL, a broker and cdc...")
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return err
	}
	defer broker.Close()
	server, err := testenv.StartPostgres(ctx, testenv.PostgresOptions{})
	if err != nil {
		return err
	}
	defer server.Close()
	binary, err := testenv.BuildCDC(ctx)
	if err != nil {
		return err
	}
	defer binary.Close()

	s := &stage{out: out, brokers: broker.ListenAddrs(), databases: map[string]*sql.DB{}}
	if s.cdc, err = binary.New(fmt.Sprintf(configuration, s.brokers[0], server.URL("homework"), server.URL("grading"), server.URL("notification"))); err != nil {
		return err
	}
	defer s.cdc.Close()
	if err := s.createDatabases(ctx, server); err != nil {
		return err
	}
	if err := s.cdc.Start(ctx); err != nil {
		return err
	}
	return s.play(ctx)
}

func (s *stage) createDatabases(ctx context.Context, server *testenv.Postgres) error {
	admin, err := server.Open("")
	if err != nil {
		return err
	}
	defer admin.Close()
	for name, schema := range schemas {
		if s.databases[name], err = server.Open(name); err != nil {
			return err
		}
		if _, err := admin.ExecContext(ctx, "CREATE DATABASE "+name); err != nil {
			return err
		}
		if _, err := s.databases[name].ExecContext(ctx, schema); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) play(ctx context.Context) error {
	serving, stop := context.WithTimeout(ctx, 2*time.Minute)
	var services sync.WaitGroup
	defer services.Wait()
	defer stop()
	serve := func(c *consumer.Consumer[*sql.Tx], topics ...string) {
		services.Go(func() {
			if err := c.Run(serving, consumer.Kafka{Brokers: s.brokers, Topics: topics}); err != nil {
				fmt.Fprintln(s.out, err)
			}
		})
	}
	serve(grading(s.databases["grading"]), "homework.events")
	serve(notification(s.databases["notification"], s.out), "homework.events", "grading.events")

	fmt.Fprintln(s.out, "\nTwo pieces of homework are submitted, and one of them twice.")
	var id string
	for _, submitted := range []Submitted{{"essay-1", "Rivers shape valleys"}, {"essay-2", "Ice does so too, slowly"}, {"essay-1", "Again"}} {
		if e, err := submit(ctx, s.databases["homework"], submitted); err != nil {
			fmt.Fprintf(s.out, "  %s is refused, and so has no event: %v\n", submitted.Submission, err)
		} else {
			id = e.ID
		}
	}
	for mailed := 0; mailed < 4; time.Sleep(50 * time.Millisecond) {
		if err := serving.Err(); err != nil {
			return err
		}
		_ = s.databases["notification"].QueryRowContext(ctx, "SELECT count(*) FROM processed_event").Scan(&mailed) // its service creates the table
	}
	stop()
	services.Wait()
	return errors.Join(s.command(ctx, "trace", id), s.command(ctx, "reconcile"))
}

func (s *stage) command(ctx context.Context, args ...string) error {
	result, err := s.cdc.Command(ctx, "", args...)
	fmt.Fprintf(s.out, "\n$ cdc %s\n%s%s", strings.Join(args, " "), result.Stdout, result.Stderr)
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("cdc %s exited with %d", args[0], result.Status)
	}
	return err
}
