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
	// InsecureSkipVerify must come with TLS, as the client has no way to verify a certificate.
	InsecureSkipVerify bool `yaml:"insecure_skip_verify"`
	// BrokerNames are all that hold the topics' queues, if there are several.
	BrokerNames     []string `yaml:"broker_names"`
	MaxMessageBytes int      `yaml:"max_message_bytes"`
}

type broker struct {
	Options
	homes sync.Map // the names of the brokers on which each topic was first seen
}

// Open implements sink.Options.
func (o *Options) Open(resolve func(string) string) (sink.Broker, error) {
	b := &broker{Options: *o}
	b.SecretKeyFile, b.MaxMessageBytes = resolve(o.SecretKeyFile), cmp.Or(o.MaxMessageBytes, 4<<20)
	if len(o.NameServers) == 0 || slices.ContainsFunc(o.NameServers, func(address string) bool { _, _, err := net.SplitHostPort(address); return err != nil }) {
		return nil, problem.New("name_servers is missing, or is not HOST:PORT").WithFix("write `name_servers: [localhost:9876]`")
	}
	if o.TLS && !o.InsecureSkipVerify {
		return nil, problem.New("RocketMQ's client cannot verify a server's certificate, so with tls an impostor could still take the events").
			WithFix("if you trust the network to the servers, add `insecure_skip_verify: true`")
	}
	rlog.SetLogger(silence{})
	_, err := b.login()
	return b, err
}

func (b *broker) login() (primitive.Credentials, error) {
	key, err := b.SecretKey.Or(b.SecretKeyFile)
	if err == nil && (key == "") != (b.AccessKey == "") {
		err = problem.New("a login needs both access_key and secret_key").WithFix("give both, or neither")
	}
	return primitive.Credentials{AccessKey: b.AccessKey, SecretKey: key}, err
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
	var queues []*primitive.MessageQueue
	for i := 0; i < len(topics) && err == nil; i++ {
		queues, err = b.queuesOf(ctx, topics[i])
	}
	if err != nil || len(queues) == 0 {
		return err
	}
	return b.tryLogin(ctx, queues[0])
}

// wrongLogin matches what a broker says of a login, and not of a permission: both have the same code.
var wrongLogin = regexp.MustCompile(`(?i)check signature failed|user:.* is (not found|disabled)|username cannot be null`)

// tryLogin asks a queue's broker, as name servers want no login. Only a send brings back the reason for
// a refusal, so it sends to a name that no topic can have, which a broker looks at after the login.
func (b *broker) tryLogin(ctx context.Context, queue *primitive.MessageQueue) error {
	sender, err := b.startClient("cdc-check")
	if err != nil {
		return err
	}
	defer func() { _ = sender.Shutdown() }() // it cannot fail
	nowhere := &primitive.MessageQueue{Topic: "cdc.check", BrokerName: queue.BrokerName}
	_, err = sender.SendSync(ctx, &primitive.Message{Topic: queue.Topic, Queue: nowhere, Body: []byte{0}}) // Topic only finds the broker
	if err != nil && wrongLogin.MatchString(err.Error()) {
		return problem.New("RocketMQ refused the login: %v", err).WithFix("correct access_key and secret_key in sink.rocketmq")
	}
	return nil
}

func (*broker) Risks(context.Context) []*problem.Problem { return nil }

// silence is the client's log, which would repeat its errors on standard error.
type silence struct{}

func (silence) Debug(string, map[string]any)   {}
func (silence) Info(string, map[string]any)    {}
func (silence) Warning(string, map[string]any) {}
func (silence) Error(string, map[string]any)   {}
func (silence) Fatal(string, map[string]any)   {}
func (silence) Level(string)                   {}
func (silence) OutputPath(string) error        { return nil }
