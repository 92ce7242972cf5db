package config

import (
	"net"
	"strconv"
	"strings"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink/kafka"
)

// check reports what is wrong with c, and puts what is right into one spelling.
func (c *Config) check(at *place) {
	if portOf(c.HTTP.Listen) < 0 {
		at.key("http").key("listen").fail(problem.New("listen cannot be %s", quote(c.HTTP.Listen)).
			WithFix(`write HOST:PORT, such as 127.0.0.1:8420, or ":8420" for every interface`))
	}
	checkKafka(at.key("sink").key("kafka"), &c.Sink.Kafka)
	c.Schemas.check(at.key("schemas"))

	sources := at.key("sources")
	if len(c.Sources) == 0 {
		sources.fail(problem.New("there are no sources").WithFix("under sources, list at least one with a name, a url and tables"))
	}
	firstUse := map[string]*place{}
	for i := range c.Sources {
		s, name := &c.Sources[i], sources.index(i).key("name")
		s.check(sources.index(i))
		slot := strings.ReplaceAll(s.Name, "-", "_")
		if first := firstUse[slot]; first != nil {
			name.fail(problem.New("the source on line %d already has the name %s, with - and _ counted as the same", first.line(), s.Name).
				WithFix("give each source a name of its own"))
		} else {
			firstUse[slot] = name
		}
	}
}

func checkKafka(at *place, o *kafka.Options) {
	brokers := at.key("brokers")
	var all []string
	for i, entry := range o.Brokers {
		addresses := splitList(entry)
		for _, address := range addresses {
			if portOf(address) < 1 || strings.HasPrefix(address, ":") {
				brokers.index(i).fail(problem.New("the broker %s is not HOST:PORT", quote(address)).
					WithFix("write a host and a port, without a scheme, such as localhost:9092"))
			}
		}
		if len(addresses) == 0 {
			brokers.index(i).fail(problem.New("a broker is empty").WithFix("write a host and a port, such as localhost:9092"))
		}
		all = append(all, addresses...)
	}
	if len(o.Brokers) == 0 {
		brokers.fail(problem.New("there are no brokers").WithFix("write `sink: {kafka: {brokers: [localhost:9092]}}`"))
	}
	o.Brokers = all

	choose(at.key("delivery"), &o.Delivery, kafka.ExactlyOnce, kafka.AtLeastOnce)
	if o.Topics.Partitions < 1 {
		at.key("topics").key("partitions").fail(problem.New("partitions cannot be %d", o.Topics.Partitions).WithFix("write 1 or more"))
	}
}

// portOf returns the port of HOST:PORT, or -1 if address is something else.
func portOf(address string) int {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@ ") {
		return -1
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return -1
	}
	return int(port)
}

// choose sets *value to the choice that it names in any case.
func choose[T ~string](at *place, value *T, choices ...T) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(strings.TrimSpace(string(*value)), names[i]) {
			*value = choice
			return
		}
	}
	at.fail(problem.New("%s cannot be %s", at.name, quote(string(*value))).WithFix("write %s", strings.Join(names, " or ")))
}
