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

type broker struct{ Options }

// Open implements sink.Options.
func (o *Options) Open(resolve func(string) string) (sink.Broker, error) {
	b := &broker{Options: *o}
	b.SecretKeyFile, b.MaxMessageBytes = resolve(o.SecretKeyFile), cmp.Or(o.MaxMessageBytes, 4<<20)
	if len(o.NameServers) == 0 || slices.ContainsFunc(o.NameServers, func(address string) bool { _, _, err := net.SplitHostPort(address); return err != nil }) {
		return nil, problem.New("name_servers is missing, or is not HOST:PORT").WithFix("write `name_servers: [localhost:9876]`")
	}
	rlog.SetLogger(silence{})
	_, err := b.login()
	return b, err
}

// Resolve implements primitive.NsResolver, as the client takes only numbers for hosts.
func (b *broker) Resolve() (addresses []string) {
	ctx, cancel := context.WithTimeout(context.Background(), sink.Timeout)
	defer cancel()
	for _, address := range b.NameServers {
		host, port, _ := net.SplitHostPort(address)                // Open has
		found, _ := net.DefaultResolver.LookupIP(ctx, "ip4", host) // the client complains if none has any
		for _, ip := range found {
			addresses = append(addresses, net.JoinHostPort(ip.String(), port))
		}
	}
	return addresses
}

// Description implements primitive.NsResolver.
func (b *broker) Description() string { return strings.Join(b.NameServers, ", ") }

// asking lets one admin exist at a time, as all share one client.
var asking sync.Mutex

// ask puts questions to the name servers.
func (b *broker) ask(questions func(admin.Admin) error) error {
	login, err := b.login()
	if err != nil {
		return err
	}
	asking.Lock()
	defer asking.Unlock()
	a, err := admin.NewAdmin(admin.WithResolver(b), admin.WithCredentials(login), admin.WithTls(b.TLS))
	if err == nil {
		defer a.Close()
		err = questions(a)
	}
	if err != nil {
		return sink.Unreachable("RocketMQ", b.Description(), err)
	}
	return nil
}

func (b *broker) topics(ctx context.Context) (topics []string, err error) {
	err = b.ask(func(a admin.Admin) error {
		all, err := a.FetchAllTopicList(ctx)
		if err == nil {
			topics = all.TopicList
		}
		return err
	})
	return topics, err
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
	var queues []*primitive.MessageQueue
	err := b.ask(func(a admin.Admin) (err error) {
		if queues, err = a.FetchPublishMessageQueues(ctx, topic); err == nil || !strings.Contains(err.Error(), "not exist") {
			return err
		}
		template, _ := a.FetchPublishMessageQueues(ctx, templateTopic) // without it the topic is reported as missing
		for i := 0; i < newQueues && len(brokersOf(template)) == 1; i++ {
			queues = append(queues, &primitive.MessageQueue{Topic: topic, BrokerName: template[0].BrokerName, QueueId: i})
		}
		return nil
	})
	if err != nil {
		return nil, err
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
	_, err := b.topics(ctx)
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
