package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/cdc/cdc/internal/testenv"
)

// A mode is a delivery guarantee.
type mode string

const (
	exactlyOnce mode = "exactly-once"
	atLeastOnce mode = "at-least-once"
)

// tuning is what a trial may ask of a contender.
type tuning struct {
	existingRows bool // begin with the rows that are in the table
	lowLatency   bool // only Debezium has settings for that
}

// A contender publishes outboxes to topics named JOB.AGGREGATETYPE. It does one job at a time.
type contender interface {
	// attach starts a job, and does not wait for it to flow.
	attach(ctx context.Context, job string, outboxes []*outbox, t tuning) error
	detach(ctx context.Context) error
	process() *testenv.Server
	// payload returns the row's payload from a record's value, and whether it is promised to be SELECT's very bytes.
	payload(value []byte) (payload []byte, exact bool)
	name() entrant
}

// An entrant names a contender in the results.
type entrant struct {
	debezium bool
	mode     mode
}

func (e entrant) String() string {
	if e.debezium {
		return "Debezium, " + string(e.mode)
	}
	return "cdc, " + string(e.mode)
}

// databaseURL returns the address of an outbox as the contenders reach it.
func (l *lab) databaseURL(o *outbox) *url.URL {
	u, _ := url.Parse(l.db.url(o.database)) // testenv made it from one
	u.Host = l.address
	return u
}

// A relay is cdc, with a new process for each job.
type relay struct {
	lab      *lab
	delivery mode
	// More keys of the file, of each source and of each table. The last two start with a comma.
	top, source, table string
	peers              int // how many instances run beside the first
	instances          []*testenv.CDC
}

func (r *relay) name() entrant            { return entrant{mode: r.delivery} }
func (r *relay) process() *testenv.Server { return r.instances[0].Server }

func (r *relay) payload(value []byte) ([]byte, bool) {
	_, payload, _ := bytes.Cut(value, []byte(`,"payload":`))
	return bytes.TrimSuffix(payload, []byte("}")), true
}

func (r *relay) attach(_ context.Context, job string, outboxes []*outbox, t tuning) error {
	config := fmt.Appendf(nil, "sink:\n  kafka:\n    brokers: %s\n    delivery: %s\nsources:\n", strings.Join(r.lab.kafka.Brokers(), ","), r.delivery)
	for _, o := range outboxes {
		start, key := "now", "aggregateid"
		if t.existingRows || o.polled {
			start = "existing"
		}
		if o.keyFromPayload {
			key = "payload.key"
		}
		config = fmt.Appendf(config, "  - {name: %s-%s, url: %q, start: %s%s, tables: [{name: outbox, topic: '%[1]s.{aggregatetype}', columns: {key: %[6]s}%s}]}\n",
			job, o.database, r.lab.databaseURL(o), start, r.source, key, r.table)
	}
	r.instances = nil
	for range 1 + r.peers {
		cdc, err := r.lab.binary.New(fmt.Sprintf("%scluster: %s\n%s", config, job, r.top))
		if err != nil {
			return err
		}
		r.instances, r.lab.closers = append(r.instances, cdc), append(r.lab.closers, cdc)
		if err := cdc.Launch(); err != nil {
			return err
		}
	}
	return nil
}

func (r *relay) detach(ctx context.Context) (err error) {
	for _, cdc := range r.instances {
		err = errors.Join(err, cdc.Stop(ctx), cdc.Close())
	}
	return err
}
