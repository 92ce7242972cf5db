package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/deploy/shop"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/testenv"
)

const configuration = `sink:
  kafka:
    brokers: [%[1]s]
sources:
  - name: %[2]s-shop
    url: %[2]s://cdc:cdc-secret@%[3]s/shop
    tables:
      - name: domain_event
`

const invitation = `
All of it stays up until Ctrl-C. The console is at

  http://%s

In another terminal, watch the events:

  %s tail --from-beginning -c %s

In a third, open the database and write one:

  %s

  INSERT INTO domain_event (event_type, payload) VALUES ('order.shipped', '{"order_id": "A-17"}');

The broker is at %s.
`

type demo struct {
	out     io.Writer
	kind    string // a key of databases
	server  server
	broker  string
	binary  *testenv.Binary
	cdc     *testenv.CDC
	closers []func() error
}

func run(ctx context.Context, out io.Writer, kind string, keep bool) error {
	database, ok := databases[kind]
	if !ok {
		return problem.New("the demo has no database %q", kind).WithFix("choose postgres or mysql")
	}
	d := &demo{out: out, kind: kind}
	defer d.close()
	if err := d.startServers(ctx, database); err != nil {
		return err
	}
	if err := d.startCDC(ctx); err != nil {
		return err
	}
	if err := d.writeOrders(ctx); err != nil {
		return err
	}
	if keep {
		return d.stayUp(ctx)
	}
	fmt.Fprintln(out, "\nTo open the console and write events of your own, add KEEP=1.")
	return nil
}

func (d *demo) startServers(ctx context.Context, database database) (err error) {
	fmt.Fprintf(d.out, "Starting a throwaway %s and an embedded Kafka-protocol broker...\n", database.name)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return err
	}
	d.closers = append(d.closers, func() error { cluster.Close(); return nil })
	d.broker = cluster.ListenAddrs()[0]

	if d.server, err = database.start(ctx); err != nil {
		return err
	}
	d.closers = append(d.closers, d.server.Close)
	if err := execute(ctx, d.server, "", "CREATE DATABASE shop"); err != nil {
		return err
	}
	return execute(ctx, d.server, "shop", database.schema)
}

func (d *demo) startCDC(ctx context.Context) (err error) {
	config := fmt.Sprintf(configuration, d.broker, d.kind, d.server.Addr())
	fmt.Fprint(d.out, "Building cdc, and starting it with this configuration:\n\n")
	for line := range strings.Lines(config) {
		fmt.Fprint(d.out, "  ", line)
	}
	if d.binary, err = testenv.BuildCDC(ctx); err != nil {
		return err
	}
	d.closers = append(d.closers, d.binary.Close)
	if d.cdc, err = d.binary.New(config); err != nil {
		return err
	}
	d.closers = append(d.closers, d.cdc.Close)
	return d.cdc.Start(ctx)
}

// writeOrders runs each transaction, and prints an envelope for each row that it left in the event table.
func (d *demo) writeOrders(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	topic := d.kind + "-shop.events"
	consumer, err := testenv.Consumer([]string{d.broker}, kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer consumer.Close()

	fmt.Fprintf(d.out, "\nEach transaction writes to orders and to domain_event. Below it is what a consumer of %s reads.\n", topic)
	read := 0
	for paragraph := range strings.SplitSeq(shop.Orders, "\n\n") {
		comment, transaction, _ := strings.Cut(paragraph, "\n")
		fmt.Fprintf(d.out, "\n%s\n", strings.TrimPrefix(comment, "-- "))
		if err := execute(ctx, d.server, "shop", transaction); err != nil {
			return err
		}
		written, err := countEvents(ctx, d.server)
		if err != nil {
			return err
		}
		if written == read {
			fmt.Fprintln(d.out, "  (no event)")
		}
		for ; read < written; read++ {
			if err := d.printNext(ctx, consumer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *demo) printNext(ctx context.Context, consumer *kgo.Client) error {
	for ctx.Err() == nil {
		if records := consumer.PollRecords(ctx, 1).Records(); len(records) > 0 {
			fmt.Fprintf(d.out, "  %s\n", records[0].Value)
			return nil
		}
	}
	return fmt.Errorf("no event arrived: %w\ncdc's log:\n%s", ctx.Err(), d.cdc.Log())
}

func (d *demo) stayUp(ctx context.Context) error {
	client, err := d.server.Client(ctx, "shop")
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, invitation, d.cdc.Addr(), d.binary.Path(), d.cdc.ConfigPath(), strings.Join(client, " "), d.broker)
	<-ctx.Done()
	return nil
}

func (d *demo) close() {
	fmt.Fprintln(d.out, "\nStopping everything and removing its data.")
	for _, closer := range slices.Backward(d.closers) {
		if err := closer(); err != nil {
			fmt.Fprintln(d.out, "warning:", err)
		}
	}
}
