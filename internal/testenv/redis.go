package testenv

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/twmb/franz-go/pkg/kgo"
)

type redisClient struct{ *redis.Client }

func (b *Broker) asRedis(ctx context.Context) error {
	bin, err := conda(ctx, "redis-server", "8.8.0")
	args := []string{"--bind", loopback, "--port", b.port.number, "--dir", b.scratch.dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always", "--requirepass", adminPassword}
	if c := b.certificate; c != nil {
		args = append(args, "--port", "0", "--tls-port", b.port.number, "--tls-cert-file", c.File, "--tls-key-file", c.File, "--tls-auth-clients", "no")
	}
	logging.Disable()
	secure, member := b.trust()
	client := redis.NewClient(&redis.Options{Addr: b.Addr(), Password: adminPassword, TLSConfig: secure})
	b.brokerClient, b.helpers = redisClient{client}, append(b.helpers, client)
	b.Sink = fmt.Sprintf(`redis: {url: "redis://:%s@%s"%s}`, adminPassword, b.Addr(), member)
	b.command = func() command { return command{path: filepath.Join(bin, "redis-server"), args: args} }
	b.ready = func(ctx context.Context) error { return client.Ping(ctx).Err() }
	return err
}

// Redis returns the admin's client of a broker of that kind.
func (b *Broker) Redis() *redis.Client { return b.brokerClient.(redisClient).Client }

func (redisClient) Declare(context.Context, string) error { return nil }

func (c redisClient) Consume(ctx context.Context, topic string, each func(*kgo.Record)) {
	after := "0"
	again(ctx, func() {
		streams, _ := c.XRead(ctx, &redis.XReadArgs{Streams: []string{topic, after}, Count: 10_000, Block: time.Second}).Result()
		for _, stream := range streams {
			for _, entry := range stream.Messages {
				fields := map[string]string{}
				for name, value := range entry.Values {
					fields[name] = value.(string)
				}
				after = entry.ID
				each(received(topic, fields["key"], []byte(fields["value"]), fields))
			}
		}
	})
}

func (c redisClient) Flood(ctx context.Context, records []*kgo.Record) error {
	for chunk := range slices.Chunk(records, 1000) {
		pipeline := c.Pipeline()
		for _, r := range chunk {
			fields := []any{"key", r.Key, "value", r.Value}
			for _, h := range r.Headers {
				fields = append(fields, h.Key, h.Value)
			}
			pipeline.XAdd(ctx, &redis.XAddArgs{Stream: r.Topic, Values: fields})
		}
		if _, err := pipeline.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}
