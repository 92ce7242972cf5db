// Package rocketmq publishes to Apache RocketMQ, choosing each message's queue by its key.
package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink"
)

// Options is the block sink.rocketmq.
type Options struct {
	NameServers   []string    `yaml:"name_servers"`
	AccessKey     string      `yaml:"access_key"`
	SecretKey     secret.Text `yaml:"secret_key"`
	SecretKeyFile string      `yaml:"secret_key_file"`
	TLS           bool        `yaml:"tls"`
	// BrokerNames are all that hold the topics' queues, if there are several.
	BrokerNames     []string `yaml:"broker_names"`
	MaxMessageBytes int      `yaml:"max_message_bytes"`
}

type broker struct {
	Options
	admin func() (admin.Admin, error) // one for good, as the client shares what lies below it
}

// Open implements sink.Options.
func (o *Options) Open(resolve func(string) string) (sink.Broker, error) {
	b := &broker{Options: *o}
	b.SecretKeyFile, b.MaxMessageBytes = resolve(o.SecretKeyFile), cmp.Or(o.MaxMessageBytes, 4<<20)
	if len(o.NameServers) == 0 || slices.ContainsFunc(o.NameServers, func(address string) bool { _, _, err := net.SplitHostPort(address); return err != nil }) {
		return nil, problem.New("name_servers is missing, or is not HOST:PORT").WithFix("write `name_servers: [localhost:9876]`")
	}
	rlog.SetLogger(silence{})
	login, err := b.login()
	b.admin = sync.OnceValues(func() (admin.Admin, error) {
		return admin.NewAdmin(admin.WithResolver(b.resolver()), admin.WithCredentials(login), admin.WithTls(b.TLS))
	})
	return b, err
}

// resolver gives each address a scheme, without which the client takes only numbers for hosts.
func (b *broker) resolver() primitive.NsResolver {
	var addresses []string
	for _, address := range b.NameServers {
		addresses = append(addresses, "http://"+address)
	}
	return primitive.NewPassthroughResolver(addresses)
}

func (b *broker) login() (primitive.Credentials, error) {
	key, err := b.SecretKey.Or(b.SecretKeyFile)
	if err == nil && (key == "") != (b.AccessKey == "") {
		err = problem.New("a login needs both access_key and secret_key").WithFix("give both, or neither")
	}
	return primitive.Credentials{AccessKey: b.AccessKey, SecretKey: key}, err
}

// A broker that creates topics by itself has the template, and gives each of them this many queues.
const templateTopic, newQueues = "TBW102", 4

// queuesOf returns a topic's queues in a fixed order. It fails rather than leave out those of a broker that is down, which would move keys.
func (b *broker) queuesOf(ctx context.Context, topic string) ([]*primitive.MessageQueue, error) {
	ask, err := b.admin()
	if err != nil {
		return nil, explain(err)
	}
	queues, err := ask.FetchPublishMessageQueues(ctx, topic)
	if err != nil && !strings.Contains(err.Error(), "not exist") {
		return nil, sink.Unreachable("RocketMQ", strings.Join(b.NameServers, ", "), err)
	} else if err != nil {
		template, _ := ask.FetchPublishMessageQueues(ctx, templateTopic)
		for i := 0; i < newQueues && len(brokersOf(template)) == 1; i++ {
			queues = append(queues, &primitive.MessageQueue{Topic: topic, BrokerName: template[0].BrokerName, QueueId: i})
		}
	}
	switch names := brokersOf(queues); {
	case len(names) == 0:
		return nil, problem.Passing("no broker of RocketMQ has the topic %s", topic).WithFix("start them, or create it: mqadmin updateTopic -c CLUSTER -t %s", topic)
	case len(b.BrokerNames) == 0 && len(names) > 1:
		return nil, problem.New("the topic %s is on several brokers, and keys would move when one is down", topic).WithFix("add `broker_names: [%s]` to sink.rocketmq", strings.Join(names, ", "))
	case len(b.BrokerNames) > 0 && !slices.Equal(names, slices.Sorted(slices.Values(b.BrokerNames))):
		return nil, problem.Passing("the topic %s is now on the brokers %s", topic, strings.Join(names, ", ")).WithFix("bring back the others, or correct broker_names")
	}
	slices.SortFunc(queues, func(a, b *primitive.MessageQueue) int {
		return cmp.Or(cmp.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
	})
	return queues, nil
}

func brokersOf(queues []*primitive.MessageQueue) (names []string) {
	for _, q := range queues {
		names = append(names, q.BrokerName)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func explain(err error) error {
	switch { // by the text, as a producer's errors have no type
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "CODE: 16,"):
		return problem.New("RocketMQ refused the login or the topic: %v", err).WithFix("correct access_key and secret_key, and allow that user Pub on the topics")
	case strings.Contains(err.Error(), "CODE: 13,"):
		return problem.New("RocketMQ refused a message: %v", err).WithFix("set sink.rocketmq.max_message_bytes to the broker's maxMessageSize")
	}
	return problem.Passing("RocketMQ failed: %v", err)
}

var topicName = regexp.MustCompile(`^[\w-]{1,127}$`)

func (*broker) Rules() sink.Rules {
	return sink.Rules{DefaultTopic: "{source_name}-events", Refuse: refuse, CheckTopic: func(name string) error {
		if !topicName.MatchString(name) {
			return errors.New("has a dot or over 127 characters, which RocketMQ does not allow")
		} else if name == templateTopic || strings.HasPrefix(strings.ToLower(name), "rmq_sys_") || name == "SCHEDULE_TOPIC_XXXX" {
			return errors.New("is one of RocketMQ's own")
		}
		return nil
	}}
}

func (b *broker) Check(ctx context.Context, topics []string) error {
	ask, err := b.admin()
	if err != nil {
		return explain(err)
	}
	if _, err = ask.FetchAllTopicList(ctx); err != nil {
		return sink.Unreachable("RocketMQ", strings.Join(b.NameServers, ", "), err)
	}
	for i := 0; i < len(topics) && err == nil; i++ {
		_, err = b.queuesOf(ctx, topics[i])
	}
	return err
}

func (b *broker) Risks(context.Context) []*problem.Problem {
	if !b.TLS {
		return nil
	}
	return []*problem.Problem{problem.New("RocketMQ's client encrypts, but does not verify the server's certificate").WithFix("keep the way to it on a network that you trust")}
}

// silence is the client's log, which would repeat its errors on standard error.
type silence struct{}

func (silence) Debug(string, map[string]any)   {}
func (silence) Info(string, map[string]any)    {}
func (silence) Warning(string, map[string]any) {}
func (silence) Error(string, map[string]any)   {}
func (silence) Fatal(string, map[string]any)   {}
func (silence) Level(string)                   {}
func (silence) OutputPath(string) error        { return nil }
