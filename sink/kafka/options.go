package kafka

import (
	"time"

	"github.com/cdc/cdc/sink"
)

// Delivery is how often a read_committed consumer may see an event.
type Delivery string

// The delivery modes.
const (
	ExactlyOnce Delivery = "exactly-once"
	AtLeastOnce Delivery = "at-least-once" // for clusters without transactions
)

// Options is the sink.kafka block of the configuration.
type Options struct {
	Brokers  []string        `yaml:"brokers"`
	Delivery Delivery        `yaml:"delivery"`
	Topics   TopicOptions    `yaml:"topics"`
	TLS      sink.TLSOptions `yaml:"tls"`
	SASL     SASLOptions     `yaml:"sasl"`
}

// TopicOptions says what to do about a topic that does not exist.
type TopicOptions struct {
	Create     bool  `yaml:"create"`
	Partitions int32 `yaml:"partitions"`
	// Retention is 0 for the broker's default.
	Retention time.Duration `yaml:"retention"`
}

// DefaultOptions returns the defaults, which lack only the brokers.
func DefaultOptions() Options {
	return Options{Delivery: ExactlyOnce, Topics: TopicOptions{Create: true, Partitions: 6}}
}
