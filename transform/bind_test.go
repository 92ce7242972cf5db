package transform_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/transform"
)

func TestNewReportsEveryProblem(t *testing.T) {
	table := tableOf("id:integer kind payload:integer created_at:bool order_id doc:json source")
	table.Columns[6].Unreadable = "is a generated column"
	_, err := transform.New(table, transform.Options{
		Columns:  transform.Columns{Key: "ordr_id", SchemaVersion: "id.v", Tags: "doc..a", Traceparent: "{doc", Published: "doc.sent"},
		TimeZone: "Mars/Olympus",
		Topic:    "shop.{dok.region}",
	}, transform.Env{Source: "shop"})
	problemtest.Want(t, err,
		`table public.outbox: columns.traceparent: the template "{doc" has a { that is not closed`,
		`time_zone "Mars/Olympus" is not a known time zone`,
		"table public.outbox: no column holds the event_type: none is named event_type or type. Fix: in the table's settings, "+
			"write `columns: {event_type: \"COLUMN\"}`; its columns are id, kind, payload, created_at, order_id, doc, source",
		"the payload is JSON, which column payload (integer) cannot hold",
		"ordr_id, which is not there; the nearest is order_id. Fix: in the table's settings, write `columns: {key: \"order_id\"}`",
		"the timestamp is a time, a number or text, which column created_at (bool) is not",
		"columns.schema_version is a path into column id (integer), which cannot hold JSON",
		"columns.source cannot come from column source, which is a generated column",
		"columns.tags has a dot with no name after it",
		"the published mark is a whole column",
		"`topic: \"shop.{doc.region}\"`",
	)
}

func TestUnusedColumnMayBeUnreadable(t *testing.T) {
	table := tableOf("id type payload search")
	table.Columns[3].Unreadable = "is a generated column"
	_, err := transform.New(table, transform.Options{}, transform.Env{Source: "shop"})
	problemtest.Want(t, err)
}

func TestValidate(t *testing.T) {
	for _, tt := range []struct {
		opts transform.Options
		want string
	}{
		{transform.Options{Columns: transform.Columns{Key: "a}"}}, "closes nothing"},
		{transform.Options{Columns: transform.Columns{Key: "{a{b}}"}}, "not closed"},
		{transform.Options{Columns: transform.Columns{Payload: "x ?? {a|hex}"}}, `the filter "hex"`},
		{transform.Options{Format: "avro"}, "write envelope or cloudevents or"},
		{transform.Options{Routes: []transform.Route{{When: "a"}}}, "the route does nothing"},
		{transform.Options{Routes: []transform.Route{{Tags: []string{"a,b"}}}}, "a tag cannot be"},
		{transform.Options{TimeZone: "Local"}, "not a known time zone"},
		{transform.Options{TimeZone: "+8"}, "not a known time zone"},
		{transform.Options{Topic: "a.{ }"}, "empty braces"},
		{transform.Options{Topic: "my {key}"}, "has a character other than"},
		{transform.Options{Topic: "__{key}"}, "starts with __"},
		{transform.Options{Topic: "{source_name}.checkpoints"}, "as cdc's own topics do"},
	} {
		problemtest.Want(t, validate(tt.opts), tt.want)
	}
	problemtest.Want(t, validate(transform.Options{}))
}

func TestDescribe(t *testing.T) {
	opts := transform.Options{Columns: transform.Columns{EventID: "{id}", Tags: "payload.tags"}}
	var got strings.Builder
	for _, b := range newRig(t, "id Type data", opts, transform.Env{}).Describe() {
		fmt.Fprintf(&got, "%s: %s\n", b.Part, b.From)
	}
	wantEqual(t, "description", got.String(), `event_id: template "{id}"
event_type: column Type
payload: column data
key: "outbox"
timestamp: the commit time
schema_version: "1.0"
source: "shop"
tags: path payload.tags
traceparent: none
headers: none
published: none
topic: "shop.events"
`)
}

func TestColumnsForScans(t *testing.T) {
	r := newRig(t, "id type payload createdAt:instant PUBLISHED_AT:instant", transform.Options{}, transform.Env{})
	wantEqual(t, "columns", [2]int{r.TimeColumn(), r.PublishedColumn()}, [2]int{3, 4})
	r = newRig(t, "id type payload", transform.Options{Columns: transform.Columns{Timestamp: "payload.at"}}, transform.Env{})
	wantEqual(t, "columns", [2]int{r.TimeColumn(), r.PublishedColumn()}, [2]int{-1, -1})
}

func validate(opts transform.Options) (err error) {
	for _, p := range opts.Problems() {
		err = errors.Join(err, p)
	}
	return err
}
