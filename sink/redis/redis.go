// Package redis publishes to Redis Streams: a stream for each topic, and a field for the key, the value and each header.
package redis

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/secret"
	"github.com/cdc/cdc/sink"
)

// Options is the block sink.redis.
type Options struct {
	URL          secret.URL      `yaml:"url"`
	Password     secret.Text     `yaml:"password"`
	PasswordFile string          `yaml:"password_file"`
	TLS          sink.TLSOptions `yaml:"tls"`
	// MaxLen is about how many entries a stream keeps, or 0 for all.
	MaxLen          int64 `yaml:"max_len"`
	MaxMessageBytes int   `yaml:"max_message_bytes"`
}

// The fields that are no headers.
const keyField, valueField = "key", "value"

type broker struct{ Options }

// Open implements sink.Options.
func (o *Options) Open(resolve func(string) string) (sink.Broker, error) {
	logging.Disable()
	b := broker{*o}
	b.PasswordFile, b.MaxMessageBytes = resolve(o.PasswordFile), cmp.Or(o.MaxMessageBytes, 16<<20)
	if err := b.TLS.Resolve(resolve); err != nil {
		return nil, err
	}
	_, err := b.clientOptions()
	return b, err
}

// clientOptions reads the secrets anew, so that a replaced one needs no restart.
func (b broker) clientOptions() (*redis.Options, error) {
	o, err := redis.ParseURL(strings.TrimSpace(b.URL.Reveal()))
	if err != nil { // which may quote the password
		return nil, problem.New("the url is missing, or is not one of Redis").WithFix("write `url: redis://USER:PASSWORD@HOST:6379/0`, or rediss:// for TLS")
	}
	password, passwordErr := b.Password.Or(b.PasswordFile)
	secure, tlsErr := b.TLS.Config()
	o.Password, o.TLSConfig = cmp.Or(password, o.Password), cmp.Or(secure, o.TLSConfig)
	o.MaxRetries, o.DialerRetries, o.Protocol, o.DisableIdentity = -1, 1, 2, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.ContextTimeoutEnabled = sink.Timeout/2, sink.Timeout, sink.Timeout, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return o, errors.Join(passwordErr, tlsErr)
}

func (b broker) dial(ctx context.Context) (*redis.Client, error) {
	o, err := b.clientOptions()
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(o)
	if err := client.Ping(ctx).Err(); err != nil {
		client.Close()
		if _, said := errors.AsType[redis.Error](err); !said {
			return nil, sink.Unreachable("Redis", o.Addr, err)
		}
		return nil, explain(err)
	}
	return client, nil
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.IsAuthError(err):
		return problem.New("Redis refused the login: %v", err).WithFix("correct the user and the password in sink.redis")
	case redis.IsPermissionError(err):
		return problem.New("Redis refused: %v", err).WithFix("allow the user +@connection +@transaction +@stream +type +scan +info and +config|get, on the topics' keys")
	case redis.IsOOMError(err):
		return problem.Passing("Redis is out of memory").WithFix("raise maxmemory, or trim the streams that have been consumed")
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return problem.New("a topic's key in Redis is not a stream").WithFix("change the table's topic, or delete that key")
	case redis.HasErrorPrefix(err, "MOVED"), redis.HasErrorPrefix(err, "CROSSSLOT"):
		return problem.New("this is a Redis Cluster, which cdc does not support").WithFix("use a single primary")
	}
	return problem.Passing("Redis failed: %v", err)
}

func (broker) Rules() sink.Rules {
	return sink.Rules{Refuse: func(_ []byte, headers []sink.Header, _ int) *problem.Problem {
		for _, h := range headers {
			if h.Key == keyField || h.Key == valueField {
				return sink.BadHeader(h.Key, "has the name of one of the entry's own fields")
			}
		}
		return nil
	}}
}

func (b broker) Check(ctx context.Context, topics []string) error {
	client, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	// The server judges a command as it queues it.
	conn := client.Conn()
	defer conn.Close()
	for _, topic := range topics {
		if kind := conn.Type(ctx, topic).Val(); kind != "" && kind != "none" && kind != "stream" {
			return problem.New("the key %s in Redis is a %s, and not a stream", topic, kind).WithFix("change the table's topic, or delete that key")
		}
		if err := conn.Do(ctx, "MULTI").Err(); err != nil {
			return explain(err)
		}
		if err := cmp.Or(conn.Do(ctx, "XADD", topic, "*", valueField, "").Err(), conn.Do(ctx, "DISCARD").Err()); err != nil {
			return explain(err)
		}
	}
	return nil
}

func (b broker) Risks(ctx context.Context) (risks []*problem.Problem) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	client, err := b.dial(ctx)
	if err != nil {
		return nil // Check says why
	}
	defer client.Close()
	settings, err := client.ConfigGet(ctx, "*").Result()
	switch {
	case err != nil:
		return append(risks, problem.New("Redis does not tell whether it keeps what it has acknowledged").
			WithFix("make sure of appendonly yes, appendfsync always and maxmemory-policy noeviction"))
	case settings["appendonly"] != "yes":
		risks = append(risks, problem.New("Redis has no append-only file, so a crash loses the events since its last snapshot").WithFix("set appendonly yes and appendfsync always"))
	case settings["appendfsync"] != "always":
		risks = append(risks, problem.New("Redis has appendfsync %s, so a crash loses its last events", settings["appendfsync"]).WithFix("set appendfsync always"))
	}
	if policy := settings["maxmemory-policy"]; strings.HasPrefix(policy, "allkeys") {
		risks = append(risks, problem.New("Redis has the maxmemory-policy %s, and may evict a whole stream", policy).WithFix("set maxmemory-policy noeviction"))
	}
	return risks
}
