package config

import (
	"cmp"
	"reflect"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/sink/pulsar"
	"github.com/cdc/cdc/sink/rabbitmq"
	"github.com/cdc/cdc/sink/redis"
	"github.com/cdc/cdc/sink/rocketmq"
	"github.com/cdc/cdc/transform"
)

// Sink is where records go. A further one needs only a field whose type is a sink.Options.
type Sink struct {
	Kafka    kafka.Options     `yaml:"kafka"`
	RabbitMQ *rabbitmq.Options `yaml:"rabbitmq"`
	Redis    *redis.Options    `yaml:"redis"`
	RocketMQ *rocketmq.Options `yaml:"rocketmq"`
	Pulsar   *pulsar.Options   `yaml:"pulsar"`

	Name   string      // the key of the one that is set
	Broker sink.Broker // nil for Kafka
}

func (s *Sink) check(at *place) {
	if at.key("kafka").isSet() {
		s.Name = "kafka"
	}
	for field, value := range reflect.ValueOf(*s).Fields() {
		name := field.Tag.Get("yaml")
		options, isSink := value.Interface().(sink.Options)
		if !isSink || name == "" || !at.key(name).isSet() {
			continue
		}
		if s.Name != "" {
			at.key(name).fail(problem.New("there are two sinks, %s and %s", s.Name, name).WithFix("keep one, and run another cdc for the other"))
			continue
		}
		if s.Name = name; value.IsNil() {
			options = reflect.New(field.Type.Elem()).Interface().(sink.Options) // which says what it lacks
		}
		var err error
		s.Broker, err = options.Open(at.resolve)
		for _, p := range problem.List(err) {
			at.key(name).fail(p)
		}
	}
	if s.Name = cmp.Or(s.Name, "kafka"); s.Name == "kafka" {
		checkKafka(at.key("kafka"), &s.Kafka)
	}
}

// NeedsKafka returns the reason why something is refused, or nil if the sink is Kafka.
func (s *Sink) NeedsKafka(what string) *problem.Problem {
	if s.Name == "kafka" {
		return nil
	}
	return problem.New("%s needs Kafka, and the sink is %s", what, s.Name).WithFix("do without it, or publish to Kafka; docs/sinks.md says what each sink can do")
}

// checkAgainstSink finds what would be right with another sink.
func (c *Config) checkAgainstSink(at *place) {
	if state := at.key("state"); state.isSet() && c.Sink.Name == "kafka" {
		state.fail(problem.New("with Kafka, the state is kept in Kafka").WithFix("remove state"))
	} else if state.isSet() {
		c.State.check(state)
	}
	if c.Sink.Broker == nil {
		return
	}
	if at.key("archive").isSet() {
		at.key("archive").fail(c.Sink.NeedsKafka("the archive"))
	}
	for i, src := range c.Sources {
		for j := range src.Tables {
			src.Tables[j].follow(c.Sink.Broker.Rules(), at.key("sources").index(i).key("tables").index(j))
		}
	}
}

func (t *Table) follow(rules sink.Rules, at *place) {
	if t.OmitStandardHeaders {
		at.key("omit_standard_headers").fail(problem.New("this sink delivers at least once, so consumers need the header event_id").WithFix("remove omit_standard_headers"))
	}
	t.Topic = cmp.Or(t.Topic, rules.DefaultTopic)
	checkTopic := func(at *place, template string) {
		if template == "" || rules.CheckTopic == nil {
			return
		}
		if bad := transform.CheckTopicTemplate(template, rules.CheckTopic); bad != nil {
			at.key("topic").fail(bad)
		}
	}
	checkTopic(at, t.Topic)
	for i, route := range t.Routes {
		checkTopic(at.key("routes").index(i), route.Topic)
	}
}
