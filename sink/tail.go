package sink

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Tail says what to follow.
type Tail struct {
	// Wants picks the topics. It is asked again as topics appear.
	Wants func(topic string) bool
	// FromBeginning starts with the oldest records rather than with the next to arrive.
	FromBeginning bool
	// Following is told the topics once they are being followed, at the start and whenever there are more.
	Following func(topics []string)
}

// A Follower shows what is being published, and takes nothing away from a consumer.
type Follower interface {
	// Follow passes each the records of some topics, one at a time and in order for each key, until ctx ends or each fails.
	Follow(ctx context.Context, tail Tail, each func(*Record) error) error
}

// DeadLetterTopic returns the name under which a source's dead letters are followed.
func DeadLetterTopic(source string) string { return source + ".dead-letters" }

// A Reader passes on a topic's records until its context ends.
type Reader func(ctx context.Context, emit func(*Record)) error

// Run is Follow for a broker that can list its topics, and open readers that have found their place.
func (t Tail) Run(ctx context.Context, each func(*Record) error,
	list func(context.Context) ([]string, error), open func(ctx context.Context, topic string, fromBeginning bool) ([]Reader, error),
) error {
	group, ctx := errgroup.WithContext(ctx)
	records, followed := make(chan *Record), map[string]bool{}
	emit := func(r *Record) {
		select {
		case records <- r:
		case <-ctx.Done():
		}
	}
	discover := func(first bool) error {
		topics, err := list(ctx)
		if err != nil && first {
			return err
		}
		var added []string
		for _, topic := range topics {
			if followed[topic] || !t.Wants(topic) {
				continue
			}
			readers, err := open(ctx, topic, t.FromBeginning || !first) // all of a later topic is new
			if err != nil {
				return err
			}
			for _, read := range readers {
				group.Go(func() error { return read(ctx, emit) })
			}
			followed[topic], added = true, append(added, topic)
		}
		if first || len(added) > 0 {
			t.Following(added)
		}
		return nil
	}
	group.Go(func() error {
		err := discover(true)
		for tick := time.Tick(time.Second); err == nil; {
			select {
			case r := <-records:
				err = each(r)
			case <-tick:
				err = discover(false)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return err
	})
	return group.Wait()
}
