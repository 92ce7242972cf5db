package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdc/cdc/sink"
)

var otherSinks = map[string]string{
	"redis": `{url: "redis://localhost"}`, "rabbitmq": `{url: "amqp://localhost"}`, "rocketmq": `{name_servers: "localhost:9876"}`, "pulsar": `{url: "pulsar://localhost:6650"}`,
}

func withSink(block, table string) (*Config, error) {
	return parse("cdc.yaml", "sink: {"+block+"}\nsources: [{name: shop, url: 'mysql://cdc@localhost/shop', tables: [{name: outbox"+table+"}]}]\n", false)
}

func TestWrongSinks(t *testing.T) {
	for _, tt := range []struct{ block, table, want string }{
		{"redis: {url: 'redis://localhost'}, pulsar: {}", "", "two sinks"},
		{"kafka: {brokers: 'a:1'}, redis: {}", "", "two sinks"},
		{"redis: ", "", "the url is missing"},
		{"redis: {url: 'redis://:s3cret/@localhost'}", "", "not one of Redis"},
		{"rabbitmq: {url: 'http://cdc:s3cret@localhost'}", "", "not one of AMQP"},
		{"pulsar: {url: 'pulsar://cdc:s3cret@localhost:6650'}", "", "a login goes under token"},
		{"pulsar: {url: 'pulsar://localhost:6650', tls: {ca_file: none}}", "", "ca_file"},
		{"rocketmq: {name_servers: 'a:1', secret_key: s3cret}", "", "needs both"},
		{"rocketmq: {name_servers: 'a:1'}", ", routes: [{topic: a.b}]", "has a dot"},
		{"redis: {url: 'redis://localhost'}", ", omit_standard_headers: true", "need the header event_id"},
	} {
		if _, err := withSink(tt.block, tt.table); !strings.Contains(fmt.Sprint(err), tt.want) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: want %q and no secret, got %v", tt.block, tt.want, err)
		}
	}
}

func TestSinksRefuseWhatTheyWouldChange(t *testing.T) {
	for _, tt := range []struct{ key, name, value, refusedBy string }{
		{"k", "tenant", "ü", ""},
		{"k", "key", "x", "rabbitmq redis"},
		{"k", "value", "x", "redis"},
		{"k", "CC", "x", "rabbitmq rocketmq"},
		{"k", "DELAY", "3", "rocketmq"},
		{"k", "tenant", "a\x02TAGS\x01b", "rocketmq"},
		{"k", "tenant", "\xff", "pulsar rocketmq"},
		{"\xff", "tenant", "x", "pulsar rocketmq"},
		{"k", "tenant", strings.Repeat("x", 200<<10), "pulsar rabbitmq rocketmq"},
	} {
		for kind, block := range otherSinks {
			c, err := withSink(kind+": "+block, "")
			if err != nil {
				t.Fatal(err)
			}
			reason := c.Sink.Broker.Rules().Refuse([]byte(tt.key), []sink.Header{{Key: tt.name, Value: []byte(tt.value)}}, 1)
			if want := strings.Contains(tt.refusedBy, kind); want != (reason != nil) {
				t.Errorf("%s, with the key %q and the header %s: %.20q, says %v", kind, tt.key, tt.name, tt.value, reason)
			}
		}
	}
}
