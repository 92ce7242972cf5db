package sink

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/wait"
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

// A Part is a piece of a topic that can appear later than the rest, such as a partition.
type Part struct {
	Topic  string
	Number int32
}

// Whole returns one Part for each topic.
func Whole(topics []string) (parts []Part) {
	for _, topic := range topics {
		parts = append(parts, Part{Topic: topic})
	}
	return parts
}

// A Reader passes on records until its context ends.
type Reader func(ctx context.Context, emit func(*Record)) error

// A Catalog is what Tail.Run needs of a broker. Its calls are made one at a time.
type Catalog interface {
	// List returns the parts that there are now.
	List(context.Context) ([]Part, error)
	// Open returns readers of a part that have found their place.
	Open(ctx context.Context, part Part, fromBeginning bool) ([]Reader, error)
}

// Run is Follow for a broker that can list its topics.
func (t Tail) Run(ctx context.Context, catalog Catalog, each func(*Record) error) error {
	group, ctx := errgroup.WithContext(ctx)
	r := &tailRun{Tail: t, catalog: catalog, group: group, records: make(chan *Record), followed: map[Part]bool{}}
	group.Go(func() error { return r.discover(ctx) })
	group.Go(func() error { return r.deliver(ctx, each) })
	return group.Wait()
}

type tailRun struct {
	Tail
	catalog  Catalog
	group    *errgroup.Group
	records  chan *Record
	followed map[Part]bool
}

// discover follows the wanted parts, and keeps looking for more.
func (r *tailRun) discover(ctx context.Context) error {
	for first := true; ; first = false {
		parts, err := r.catalog.List(ctx)
		if err != nil && first { // later it is an outage, which the readers may get over
			return err
		}
		added, err := r.follow(ctx, parts, r.FromBeginning || !first) // all of a later part is new
		if err != nil {
			return err
		}
		if first || len(added) > 0 {
			r.Following(added)
		}
		if err := wait.For(ctx, time.Second); err != nil {
			return err
		}
	}
}

// follow starts the readers that are missing, and returns the topics that had none.
func (r *tailRun) follow(ctx context.Context, parts []Part, fromBeginning bool) (added []string, _ error) {
	for _, part := range parts {
		if r.followed[part] || !r.Wants(part.Topic) {
			continue
		}
		readers, err := r.catalog.Open(ctx, part, fromBeginning)
		if err != nil {
			return nil, err
		}
		for _, read := range readers {
			r.group.Go(func() error { return read(ctx, func(record *Record) { r.emit(ctx, record) }) })
		}
		if r.followed[part] = true; part.Number == 0 {
			added = append(added, part.Topic)
		}
	}
	return added, nil
}

func (r *tailRun) emit(ctx context.Context, record *Record) {
	select {
	case r.records <- record:
	case <-ctx.Done():
	}
}

func (r *tailRun) deliver(ctx context.Context, each func(*Record) error) error {
	for {
		select {
		case record := <-r.records:
			if err := each(record); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
