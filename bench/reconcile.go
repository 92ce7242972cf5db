package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdc/cdc/internal/testenv"
)

// planted is how many differences there are of each kind.
const planted = 100

// measureReconcile publishes many events, spoils some in each way, and has `cdc reconcile` find exactly those.
func measureReconcile(ctx context.Context, l *lab) error {
	w := workload{rows: l.events, perTransaction: 1000, payload: orderPayload}
	return l.withOutboxes(ctx, w, func(outboxes []*outbox) error {
		o := outboxes[0]
		r := &relay{lab: l, delivery: exactlyOnce, top: fmt.Sprintf("reconcile: {every: 1d}\nreceivers: [{name: billing, url: %q}]", l.databaseURL(o))}
		p := &plot{outbox: o, want: map[string]string{}}
		// The topic must never have been emptied, or a row without a record might be past its retention.
		return l.withJobs(ctx, []contender{r}, outboxes, tuning{existingRows: true}, func(jobs []*job) error {
			err := o.server.hurry(ctx, func() error { return execAll(ctx, o.db, fmt.Sprintf("CALL backlog(1, %d)", w.rows)) })
			if err = errors.Join(err, jobs[0].awaitRecords(ctx, w.rows), r.instances[0].Stop(ctx)); err != nil {
				return err
			}
			if p.spoil(ctx, l, jobs[0].topics[0]); p.err != nil {
				return p.err
			}
			return l.timeReconcile(ctx, r.instances[0], p.want)
		})
	})
}

// A plot is the differences that have been planted.
type plot struct {
	*outbox
	want map[string]string // the kind, by id
	err  error
}

// choose notes the ids that a query gives, and returns them as a list for SQL.
func (p *plot) choose(ctx context.Context, kind, query string) string {
	rows, err := p.db.QueryContext(ctx, query)
	if p.err = errors.Join(p.err, err); err != nil {
		return "(NULL)"
	}
	defer rows.Close()
	var ids []string
	for rows.Next() {
		var id string
		p.err = errors.Join(p.err, rows.Scan(&id))
		p.want[id], ids = kind, append(ids, "'"+id+"'")
	}
	p.err = errors.Join(p.err, rows.Err())
	return "(" + strings.Join(ids, ", ") + ")"
}

func idsOf(list string) []string { return strings.Split(strings.Trim(list, "(')"), "', '") }

func (p *plot) spoil(ctx context.Context, l *lab, topic string) {
	from := func(n int) string { // an id begins with its row's number
		return fmt.Sprintf("SELECT id FROM outbox WHERE id >= '%08x-0000-0000-0000-000000000000' ORDER BY id LIMIT %d", n, planted)
	}
	altered, unprocessed := p.choose(ctx, "other-payload", from(p.rows/2)), p.choose(ctx, "unprocessed", from(p.rows/3))
	p.err = errors.Join(p.err, p.server.hurry(ctx, func() error {
		return execAll(ctx, p.db, "UPDATE outbox SET payload = '{}' WHERE id IN "+altered,
			"CREATE TABLE processed_event AS SELECT id AS event_id FROM outbox WHERE id NOT IN "+unprocessed)
	}))
	for _, id := range idsOf(p.choose(ctx, "unpublished", from(p.rows/5))) { // under another id, a row has never been published
		delete(p.want, id)
		p.want["f"+id[1:]] = "unpublished"
		p.err = errors.Join(p.err, execAll(ctx, p.db, fmt.Sprintf("UPDATE outbox SET id = 'f%s' WHERE id = '%s'", id[1:], id)))
	}
	client, err := testenv.Consumer(l.kafka.Brokers(), kgo.ConsumeTopics(topic))
	if p.err = errors.Join(p.err, err); err != nil {
		return
	}
	defer client.Close()
	var repeats, letters []*kgo.Record
	for len(repeats) < planted && ctx.Err() == nil {
		for _, r := range client.PollRecords(ctx, planted-len(repeats)).Records() {
			p.want[gjson.GetBytes(r.Value, "event_id").Str], repeats = "repeated", append(repeats, &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
	}
	const deadLetters = "billing.consumer.dead-letters"
	buried := p.choose(ctx, "dead-lettered", from(p.rows/4))
	for _, id := range idsOf(buried) {
		letters = append(letters, &kgo.Record{Topic: deadLetters, Headers: []kgo.RecordHeader{{Key: "dead_letter", Value: []byte("1")}, {Key: "dead_letter_event_id", Value: []byte(id)}}})
	}
	_, err = l.admin.CreateTopic(ctx, 1, -1, nil, deadLetters)
	p.err = errors.Join(p.err, err, l.produce(ctx, append(repeats, letters...)...), execAll(ctx, p.db, "DELETE FROM processed_event WHERE event_id IN "+buried))
}

func (l *lab) timeReconcile(ctx context.Context, cdc *testenv.CDC, want map[string]string) error {
	began := time.Now()
	result, err := cdc.Command(ctx, "", "reconcile", "--json")
	took, got, count := time.Since(began), map[string]string{}, 0
	for line := range strings.Lines(result.Stdout) {
		if id := gjson.Get(line, "id").Str; id != "" {
			got[id], count = gjson.Get(line, "kind").Str, count+1
		}
	}
	if err != nil || count != 5*planted || !maps.Equal(got, want) {
		end := result.Stdout[max(0, len(result.Stdout)-1000):] // with the summary
		return errors.Join(err, fmt.Errorf("it found %d differences, and not the %d that were planted: … %s%s", count, len(want), end, result.Stderr))
	}
	l.goal("events a second, reconciling", "/s", true, 100_000, float64(l.events)/took.Seconds())
	l.goal("peak memory, reconciling", "MiB", false, 256, float64(result.Peak)/(1<<20))
	return nil
}

// goal notes a value that has to be above or below a figure, whatever Debezium does.
func (l *lab) goal(title, unit string, more bool, goal, value float64) {
	l.results.add(measure{database: l.db.String(), title: title, unit: unit, more: more, goal: goal}, entrant{mode: exactlyOnce}, value)
}
