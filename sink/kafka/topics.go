package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

func checkpointTopic(source string) string { return source + ".checkpoints" }

// A topicSpec is a topic as cdc would create it.
type topicSpec struct {
	name       string
	partitions int32
	settings   map[string]string
	// accept, if set, says what is wrong with a topic that someone else made.
	accept func(*topicInfo) error
}

// A topicInfo is a topic as it is.
type topicInfo struct {
	name       string
	partitions int
	settings   map[string]string
	own        map[string]bool // which settings are not the broker's
}

func (c *conn) eventSpec(topic string) topicSpec {
	spec := topicSpec{name: topic, partitions: c.opts.Topics.Partitions}
	if c.opts.Topics.Retention > 0 {
		spec.settings = map[string]string{"retention.ms": fmt.Sprint(c.opts.Topics.Retention.Milliseconds())}
	}
	return spec
}

func checkpointSpec(source string) topicSpec {
	return topicSpec{
		name: checkpointTopic(source), partitions: 1,
		// The open segment is never compacted, and by default it grows to 1 GiB.
		settings: map[string]string{"cleanup.policy": "compact", "segment.bytes": strconv.Itoa(64 << 20)},
		accept: func(t *topicInfo) error {
			if policy := t.settings["cleanup.policy"]; policy != "compact" {
				return problem.New("the topic %s has cleanup.policy=%s, so Kafka would delete an idle source's checkpoint", t.name, policy).
					WithFix("%s", alterCommand(t.name, "cleanup.policy=compact"))
			}
			if t.partitions != 1 {
				return problem.New("the topic %s has %d partitions, and a checkpoint topic needs exactly one", t.name, t.partitions).
					WithFix("delete the topic, and create it with one partition or let cdc do so")
			}
			return nil
		},
	}
}

func deadLetterSpec(source string) topicSpec {
	return topicSpec{
		name: sink.DeadLetterTopic(source), partitions: 1,
		settings: map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
		accept: func(t *topicInfo) error {
			if policy := t.settings["cleanup.policy"]; strings.Contains(policy, "compact") {
				return problem.New("the topic %s has cleanup.policy=%s, so Kafka would keep only the last piece of a large dead letter", t.name, policy).
					WithFix("%s", alterCommand(t.name, "cleanup.policy=delete,retention.ms=-1"))
			}
			for _, limit := range []string{"retention.ms", "retention.bytes"} {
				if t.settings[limit] != "-1" && !t.own[limit] { // a limit on the topic itself is someone's choice
					return problem.New("the topic %s has the broker's %s, so Kafka would delete dead letters that nobody has seen", t.name, limit).
						WithFix("%s", alterCommand(t.name, limit+"=-1"))
				}
			}
			return nil
		},
	}
}

func alterCommand(topic, settings string) string {
	return "kafka-configs.sh --bootstrap-server BROKER --alter --topic " + topic + " --add-config " + settings
}

func (s topicSpec) createCommand() string {
	words := []string{"kafka-topics.sh --bootstrap-server BROKER --create --topic", s.name, "--partitions", fmt.Sprint(s.partitions)}
	for _, key := range slices.Sorted(maps.Keys(s.settings)) {
		words = append(words, "--config", key+"="+s.settings[key])
	}
	return strings.Join(words, " ")
}

func (s topicSpec) detail(replicas int16) *sarama.TopicDetail {
	settings := map[string]*string{"min.insync.replicas": new(strconv.Itoa(max(1, int(replicas)-1)))}
	for key, value := range s.settings {
		settings[key] = &value
	}
	return &sarama.TopicDetail{NumPartitions: s.partitions, ReplicationFactor: replicas, ConfigEntries: settings}
}

// maxBatchSize returns how many bytes of records fit in one batch, even if they do not compress.
func (t *topicInfo) maxBatchSize() (int, error) {
	limit, err := strconv.Atoi(t.settings["max.message.bytes"])
	if err != nil {
		return 0, fmt.Errorf("reading max.message.bytes of the topic %s: %w", t.name, err)
	}
	const batchFraming = 128
	limit = min(limit, 64<<20) // a request is limited too, to 100 MiB by default
	return limit - batchFraming - limit>>12, nil
}

// describe returns nil for a topic that does not exist.
func (c *conn) describe(ctx context.Context, topic string) (info *topicInfo, err error) {
	err = retry(ctx, func() error {
		err := c.client.RefreshMetadata(topic)
		if info = nil; errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
			return nil
		} else if err != nil {
			return err
		}
		partitions, err := c.client.Partitions(topic)
		if err != nil {
			return err
		}
		info = &topicInfo{name: topic, partitions: len(partitions), settings: map[string]string{}, own: map[string]bool{}}
		return c.readSettings(info)
	})
	if errors.Is(err, sarama.ErrInvalidTopic) {
		return nil, badName(topic, err)
	} else if err != nil {
		return nil, fmt.Errorf("describing the topic %s: %w", topic, err)
	}
	return info, nil
}

func (c *conn) readSettings(t *topicInfo) error {
	resources := []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: t.name}}
	results, err := c.admin.DescribeConfigs(resources, sarama.DescribeConfigsOptions{})
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return sarama.ErrIncompleteResponse
	}
	for _, entry := range results[0].Configs {
		t.settings[entry.Name], t.own[entry.Name] = entry.Value, entry.Source == sarama.SourceTopic
	}
	return errorOf(results[0].ErrorCode)
}

// ensure returns the topic, which it creates if need be. With dryRun it only
// finds out whether it could, and then returns nil for a missing topic.
func (c *conn) ensure(ctx context.Context, spec topicSpec, dryRun bool) (*topicInfo, error) {
	info, err := c.describe(ctx, spec.name)
	if err != nil {
		return nil, err
	}
	if info == nil {
		if err := c.create(ctx, spec, dryRun); err != nil || dryRun {
			return nil, err
		}
		err = retry(ctx, func() (err error) { // the brokers hear of a new topic one by one
			if info, err = c.describe(ctx, spec.name); err == nil && info == nil {
				return sarama.ErrUnknownTopicOrPartition
			}
			return err
		})
	}
	if err == nil && spec.accept != nil {
		err = spec.accept(info)
	}
	return info, err
}

func (c *conn) create(ctx context.Context, spec topicSpec, dryRun bool) error {
	if !c.opts.Topics.Create {
		return problem.New("the topic %s does not exist, and sink.kafka.topics.create is false", spec.name).
			WithFix("%s", spec.createCommand())
	}
	// Counting the brokers would miss one that is down, and leave the topic with too few replicas for good.
	var err error = sarama.ErrInvalidReplicationFactor
	for replicas := int16(3); replicas > 0 && errors.Is(err, sarama.ErrInvalidReplicationFactor); replicas-- {
		err = retry(ctx, func() error { return c.admin.CreateTopic(spec.name, spec.detail(replicas), dryRun) })
	}
	code, _ := errors.AsType[sarama.KError](err)
	switch code {
	case sarama.ErrTopicAlreadyExists:
		return nil
	case sarama.ErrInvalidTopic:
		return badName(spec.name, err)
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrClusterAuthorizationFailed, sarama.ErrPolicyViolation,
		sarama.ErrInvalidConfig, sarama.ErrInvalidPartitions:
		return problem.New("Kafka does not let cdc create the topic %s: %v", spec.name, err).
			WithFix("ask for the Create ACL on it, or have it created: %s", spec.createCommand())
	}
	if err != nil {
		return fmt.Errorf("creating the topic %s: %w", spec.name, err)
	}
	return nil
}

func badName(topic string, err error) error {
	return fmt.Errorf("%w: %w", sink.ErrBadTopic,
		problem.New("Kafka refuses the topic name %s: %v", topic, err).WithFix("choose another name"))
}
