package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink"
)

// Follow implements sink.Follower, for either dead letters or events.
func (s *Store) Follow(ctx context.Context, tail sink.Tail, each func(*sink.Record) error) error {
	logs := catalog{}
	for source, db := range s.databases {
		if topic := sink.DeadLetterTopic(source); tail.Wants(topic) {
			logs[topic] = deadLog{db, source}
		}
	}
	if len(logs) == 0 {
		return s.broker.Follow(ctx, tail, each)
	}
	return tail.Run(ctx, logs, each)
}

// A catalog has the dead letters of some sources, by their topics.
type catalog map[string]deadLog

func (c catalog) List(context.Context) ([]sink.Part, error) {
	return sink.Whole(slices.Collect(maps.Keys(c))), nil
}

func (c catalog) Open(ctx context.Context, part sink.Part, fromBeginning bool) (_ []sink.Reader, err error) {
	log, after := c[part.Topic], int64(0)
	if !fromBeginning {
		after, err = log.db.lastDead(ctx, log.source)
	}
	read := func(ctx context.Context, emit func(*sink.Record)) error { return log.poll(ctx, after, emit) }
	return []sink.Reader{read}, err
}

type deadLog struct {
	db     *Database
	source string
}

func (l deadLog) poll(ctx context.Context, after int64, emit func(*sink.Record)) error {
	pass := func(place int64, r *sink.Record) error {
		after = place
		emit(r)
		return ctx.Err()
	}
	for {
		if err := l.db.readDead(ctx, l.source, after, pass); err != nil {
			return err
		}
		if err := wait.For(ctx, time.Second); err != nil {
			return err
		}
	}
}
