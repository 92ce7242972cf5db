package transform_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/problem/problemtest"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/transform"
)

func TestTopic(t *testing.T) {
	for _, tt := range []struct {
		template, want string
		fixed          bool
	}{
		{"", "shop.events", true},
		{"orders", "orders", true},
		{"{source}.{event_type}.v{schema_version}", "shop.order.created.v1.0", false},
		{"outbox.event.{aggregate_type}", "outbox.event.Order", false},
		{"{source_name}-{payload.region}", "shop-eu", false},
	} {
		r := newRig(t, "id type data aggregatetype", transform.Options{Topic: tt.template}, transform.Env{})
		wantEqual(t, "topic", r.record("e", "order.created", `{"region":"eu"}`, "Order").Topic, tt.want)
		wantEqual(t, "fixed topics", strings.Join(r.FixedTopics(), " "), map[bool]string{true: tt.want}[tt.fixed])
	}
}

func topicRig(t *testing.T, b *broker) *rig {
	return newRig(t, "id type payload topic", transform.Options{Topic: "{topic}"}, transform.Env{Topics: b})
}

func TestBadTopicFromARow(t *testing.T) {
	b := &broker{}
	r := topicRig(t, b)
	for _, name := range []string{null, "", ".", "..", "a b", "é", "a\n", "__consumer_offsets", "x.checkpoints", "x.dead-letters", strings.Repeat("a", 250)} {
		wantContains(t, r.letter("e", "t", "1", name).Reason.Cause, "topic")
	}
	r.letter("e", "t", "not JSON", "fine")
	wantEqual(t, "topics prepared", len(b.prepared), 0)
	r.record("e", "t", "1", strings.Repeat("a", 249))
}

func TestTopicsAreLimitedAndPreparedOnce(t *testing.T) {
	b := &broker{}
	r := topicRig(t, b)
	for i := range 1000 {
		r.record("e", "t", "1", strconv.Itoa(i))
	}
	wantContains(t, r.letter("e", "t", "1", "1000").Reason.Cause, "limit of 1000 topics")
	r.record("e", "t", "1", "0")
	wantEqual(t, "topics prepared", len(b.prepared), 1000)
}

func TestPrepareFails(t *testing.T) {
	outage := errors.New("no broker")
	collision := fmt.Errorf("collides with a_b: %w", sink.ErrBadTopic)
	b := &broker{refuse: map[string]error{"later": outage, "a.b": collision}}
	r := topicRig(t, b)

	wantEqual(t, "error", r.stop("e", "t", "1", "later"), outage)
	delete(b.refuse, "later")
	r.record("e", "t", "1", "later")
	for range 2 {
		wantContains(t, r.letter("e", "t", "1", "a.b").Reason.Cause, "collides with a_b")
	}
	wantEqual(t, "topics prepared", strings.Join(b.prepared, " "), "later later a.b")

	fixed := newRig(t, "id type payload", transform.Options{Topic: "a.b"}, transform.Env{Topics: b})
	wantEqual(t, "a refused fixed topic stops the source", problem.Lasting(fixed.stop("e", "t", "1")), true)
}

func TestFixedTopicIsCheckedWithTheSourcesName(t *testing.T) {
	_, err := transform.New(tableOf("id type payload"), transform.Options{Topic: "x.{source_name}"}, transform.Env{Source: "checkpoints"})
	problemtest.Want(t, err, `the topic "x.checkpoints"`)
}

func TestTopicMatcher(t *testing.T) {
	for _, tt := range []struct {
		template, topic string
		want            bool
	}{
		{"", "shop.events", true},
		{"", "shopXevents", false},
		{"", "myshop.events", false},
		{"{source_name}.{event_type}", "shop.order.created", true},
		{"{source_name}.{event_type}", "shop.checkpoints", false},
	} {
		wantEqual(t, tt.template+" matches "+tt.topic, transform.Options{Topic: tt.template}.TopicMatcher("shop")(tt.topic), tt.want)
	}
}
