// Package pulsar publishes to persistent topics of Apache Pulsar, in batches that each have one key.
package pulsar

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink"
)

// Options is the block sink.pulsar.
type Options struct {
	URL             string          `yaml:"url"`
	Namespace       string          `yaml:"namespace"` // with its tenant
	Token           secret.Text     `yaml:"token"`
	TokenFile       string          `yaml:"token_file"`
	TLS             sink.TLSOptions `yaml:"tls"`
	MaxMessageBytes int             `yaml:"max_message_bytes"`
}

type broker struct {
	Options
	address string
}

// Open implements sink.Options.
func (o *Options) Open(resolve func(string) string) (sink.Broker, error) {
	u, err := url.Parse(strings.TrimSpace(o.URL))
	if err != nil || u.Scheme != "pulsar" && u.Scheme != "pulsar+ssl" || u.Port() == "" || u.User != nil {
		return nil, problem.New("the url is missing, or is not one of Pulsar").WithFix("write `url: pulsar://HOST:6650`, or pulsar+ssl://HOST:6651 for TLS; a login goes under token")
	}
	if o.TLS != (sink.TLSOptions{}) {
		u.Scheme = "pulsar+ssl"
	}
	b := &broker{*o, u.Host}
	b.URL, b.TokenFile, b.Namespace, b.MaxMessageBytes = u.String(), resolve(o.TokenFile), cmp.Or(o.Namespace, "public/default"), cmp.Or(o.MaxMessageBytes, 5<<20)
	if strings.Count(b.Namespace, "/") != 1 {
		return nil, problem.New("the namespace %q lacks its tenant", b.Namespace).WithFix("write TENANT/NAMESPACE, such as public/default")
	}
	_, err = o.Token.Or(b.TokenFile)
	return b, errors.Join(err, b.TLS.Resolve(resolve))
}

func (b *broker) prefix() string { return "persistent://" + b.Namespace + "/" }

func (b *broker) dial(ctx context.Context) (pulsar.Client, error) {
	// The client itself would try until its time is up, and not say why.
	socket, err := (&net.Dialer{Timeout: sink.Timeout / 2}).DialContext(ctx, "tcp", b.address)
	if err != nil {
		return nil, sink.Unreachable("Pulsar", b.address, err)
	}
	socket.Close()
	options := pulsar.ClientOptions{
		URL: b.URL, ConnectionTimeout: sink.Timeout / 2, OperationTimeout: sink.Timeout / 2, MemoryLimitBytes: -1,
		TLSValidateHostname: true, Logger: log.DefaultNopLogger(), MetricsRegisterer: prometheus.NewRegistry(),
	}
	if options.TLSConfig, err = b.TLS.Config(); err != nil {
		return nil, err
	}
	if b.TokenFile != "" || b.Token.Reveal() != "" {
		options.Authentication = pulsar.NewAuthenticationTokenFromSupplier(func() (string, error) { return b.Token.Or(b.TokenFile) })
	} else if b.TLS.CertFile != "" {
		options.Authentication = pulsar.NewAuthenticationTLS(b.TLS.CertFile, b.TLS.KeyFile)
	}
	client, err := pulsar.NewClient(options)
	return client, b.explain(err)
}

// explain goes by the text, as the client passes the broker's errors on as that.
func (b *broker) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pulsar.ErrMessageTooLarge), strings.Contains(err.Error(), "MaxMessageSize"):
		return problem.New("Pulsar refused a message: %v", err).WithFix("set sink.pulsar.max_message_bytes to the broker's maxMessageSize")
	case strings.Contains(err.Error(), "AuthorizationError"):
		return problem.New("Pulsar refused: %v", err).WithFix("grant the role produce on the namespace %s, and consume for `cdc tail`", b.Namespace)
	case strings.Contains(err.Error(), "connection error"):
		return problem.Passing("Pulsar at %s has refused the connection or the login", b.address).WithFix("if it is up, correct the token and tls in sink.pulsar")
	}
	return problem.Passing("Pulsar failed: %v", err).WithFix("see that the namespace %s and the topic exist, and that no backlog quota is exceeded", b.Namespace)
}

func (*broker) Rules() sink.Rules { return sink.Rules{CheckTopic: checkTopic, Refuse: refuse} }

const partitionMark = "-partition-"

func checkTopic(name string) error {
	if strings.Contains(name, partitionMark) {
		return errors.New("has -partition- in it, as Pulsar's partitions do")
	}
	return nil
}

func (b *broker) Check(ctx context.Context, topics []string) error {
	client, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	for i := 0; i < len(topics) && err == nil; i++ {
		_, err = client.TopicPartitions(b.prefix() + topics[i])
	}
	return b.explain(err)
}

func (*broker) Risks(context.Context) []*problem.Problem { return nil }
