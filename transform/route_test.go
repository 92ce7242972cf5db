package transform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/transform"
)

var routed = transform.Options{Routes: []transform.Route{
	{When: "payload.total >= 1000", Topic: "order.review", Tags: []string{"large", "eu"}},
	{When: `"large" in tags`, Topic: "audit.{payload.region}"},
	{When: "payload.again", Topic: "order.review"},
}}

func TestRoutesAddCopiesAndTags(t *testing.T) {
	r := newRig(t, "id type payload tags", routed, transform.Env{})
	for _, tt := range []struct{ payload, tags, want string }{
		{`{"total":999.99}`, "eu", "shop.events:eu"},
		{`{"total":1000.00,"region":"fr","again":true}`, "eu", "shop.events:eu,large order.review:eu,large audit.fr:eu,large"},
		{`{"region":"de"}`, "large", "shop.events:large audit.de:large"},
		{`{"again":true}`, null, "shop.events: order.review:"},
	} {
		var got []string
		records := r.append("e", "t", tt.payload, tt.tags).Records
		for _, record := range records {
			got = append(got, fmt.Sprintf("%s:%s", record.Topic, record.Header("tags")))
			wantEqual(t, "a copy's value", string(record.Value), string(records[0].Value))
		}
		wantEqual(t, tt.payload, strings.Join(got, " "), tt.want)
	}
	wantEqual(t, "fixed topics", fmt.Sprint(r.FixedTopics()), "[shop.events order.review order.review]")
	wantEqual(t, "tail follows a route", routed.TopicMatcher("shop")("audit.fr"), true)
}

func TestOneBadCopySendsNone(t *testing.T) {
	b := &broker{}
	r := newRig(t, "id type payload tags", routed, transform.Env{Topics: b})
	wantContains(t, r.letter("e", "t", `{"total":1000,"region":"a b"}`, null).Reason.Cause, `"audit.a b"`)
	wantContains(t, r.letter("e", "t", `{"total":1000}`, null).Reason.Cause, "there is no topic")
	wantEqual(t, "topics created", len(b.prepared), 0)
}

func TestOnInvalidStop(t *testing.T) {
	r := newRig(t, "id type payload", transform.Options{OnInvalid: "Stop"}, transform.Env{})
	problemtest.Want(t, r.stop("e-1", "t", "{"), "invalid row at 0/16B3748 (event e-1): column payload does not hold JSON")
	r.record("e-2", "t", "{}")
}
