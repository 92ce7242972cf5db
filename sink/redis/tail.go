package redis

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cdc/cdc/sink"
)

func (b broker) Follow(ctx context.Context, tail sink.Tail, each func(*sink.Record) error) error {
	client, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return tail.Run(ctx, catalog{client}, each)
}

// A catalog has a part for each stream.
type catalog struct{ client *redis.Client }

func (c catalog) List(ctx context.Context) ([]sink.Part, error) {
	keys := c.client.ScanType(ctx, 0, "", 1000, "stream").Iterator()
	streams := slices.Collect(keys.Vals(ctx))
	return sink.Whole(streams), explain(keys.Err())
}

func (c catalog) Open(ctx context.Context, part sink.Part, fromBeginning bool) ([]sink.Reader, error) {
	newest, err := c.client.XRevRangeN(ctx, part.Topic, "+", "-", 1).Result()
	after := "0"
	if len(newest) > 0 && !fromBeginning {
		after = newest[0].ID
	}
	read := func(ctx context.Context, emit func(*sink.Record)) error { return c.read(ctx, part.Topic, after, emit) }
	return []sink.Reader{read}, explain(err)
}

// read polls, as a blocking read would take a connection for each stream.
func (c catalog) read(ctx context.Context, topic, after string, emit func(*sink.Record)) error {
	for {
		entries, err := c.client.XRangeN(ctx, topic, "("+after, "+", 100).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return explain(err)
		}
		for _, entry := range entries {
			after = entry.ID
			emit(recordOf(topic, entry))
		}
		if len(entries) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func recordOf(topic string, entry redis.XMessage) *sink.Record {
	r := &sink.Record{Topic: topic}
	for _, name := range slices.Sorted(maps.Keys(entry.Values)) {
		switch text, _ := entry.Values[name].(string); name {
		case keyField:
			r.Key = []byte(text)
		case valueField:
			r.Value = []byte(text)
		default:
			r.Headers = append(r.Headers, sink.Header{Key: name, Value: []byte(text)})
		}
	}
	return r
}
