package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/admin"
	rocketerrors "github.com/apache/rocketmq-client-go/v2/errors"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sink"
)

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

// asking lets one admin exist at a time, as the client names each after the clock, and two of one name would share connections.
var asking sync.Mutex

// ask puts questions to the name servers.
func (b *broker) ask(servers primitive.NsResolver, questions func(admin.Admin) error) error {
	login, err := b.login()
	if err != nil {
		return err
	}
	asking.Lock()
	defer asking.Unlock()
	a, err := admin.NewAdmin(admin.WithResolver(servers), admin.WithCredentials(login), admin.WithTls(b.TLS))
	if err == nil {
		defer a.Close()
		err = questions(a)
	}
	if err != nil {
		return sink.Unreachable("RocketMQ", b.Description(), err)
	}
	return nil
}

// topics tries each name server, as for this the client asks only its first.
func (b *broker) topics(ctx context.Context) (topics []string, err error) {
	err = sink.Unreachable("RocketMQ", b.Description(), errors.New("no such host"))
	for _, address := range b.Resolve() {
		err = b.ask(primitive.NewPassthroughResolver([]string{address}), func(a admin.Admin) error {
			all, err := a.FetchAllTopicList(ctx)
			if err == nil {
				topics = all.TopicList
			}
			return err
		})
		if err == nil {
			break
		}
	}
	return topics, err
}

// A broker that creates topics by itself has the template, and gives each of them this many queues.
const templateTopic, newQueues = "TBW102", 4

// queuesOf returns a topic's queues in a fixed order. It fails rather than leave out those of a broker that is down, which would move keys.
func (b *broker) queuesOf(ctx context.Context, topic string) (queues []*primitive.MessageQueue, err error) {
	err = b.ask(b, func(a admin.Admin) (err error) {
		queues, err = fetchQueues(ctx, a, topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(queues, func(a, b *primitive.MessageQueue) int {
		return cmp.Or(cmp.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
	})
	return queues, b.checkHomes(topic, brokersOf(queues))
}

// fetchQueues returns the queues that a topic has, or those that a lone broker will give it at the first send.
func fetchQueues(ctx context.Context, a admin.Admin, topic string) ([]*primitive.MessageQueue, error) {
	queues, err := a.FetchPublishMessageQueues(ctx, topic)
	if !errors.Is(err, rocketerrors.ErrTopicNotExist) {
		return queues, err
	}
	template, _ := a.FetchPublishMessageQueues(ctx, templateTopic) // without it the topic is reported as missing
	if names := brokersOf(template); len(names) == 1 {
		for id := range newQueues {
			queues = append(queues, &primitive.MessageQueue{Topic: topic, BrokerName: names[0], QueueId: id})
		}
	}
	return queues, nil
}

// checkHomes fails unless the brokers that offer a topic now are all that hold it.
func (b *broker) checkHomes(topic string, names []string) error {
	expected := slices.Sorted(slices.Values(b.BrokerNames))
	if len(expected) == 0 && len(names) == 1 {
		first, _ := b.homes.LoadOrStore(topic, names)
		expected = first.([]string) // or the topic would be made anew on another broker, while its own is down
	}
	switch {
	case len(names) == 0:
		return problem.Passing("no broker of RocketMQ has the topic %s", topic).WithFix("start them, or create it: mqadmin updateTopic -c CLUSTER -t %s", topic)
	case len(expected) == 0:
		return problem.New("the topic %s is on several brokers, and keys would move when one is down", topic).WithFix("add `broker_names: [%s]` to sink.rocketmq", strings.Join(names, ", "))
	case !slices.Equal(names, expected):
		return problem.Passing("the topic %s is now on the brokers %s", topic, strings.Join(names, ", ")).WithFix("bring back the others, or correct broker_names")
	}
	return nil
}

func brokersOf(queues []*primitive.MessageQueue) (names []string) {
	for _, q := range queues {
		names = append(names, q.BrokerName)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
