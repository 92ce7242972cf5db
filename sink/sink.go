// Package sink says what a broker must do for the relay: make a batch of
// records durable together with the checkpoint that follows them.
package sink

import (
	"context"
	"errors"
	"time"
)

// These are the longest that an owner goes without a commit: to Kafka, and with a Broker.
const (
	Heartbeat       = 5 * time.Second
	SparseHeartbeat = 10 * time.Second
)

// A Store keeps the records and the checkpoint of any number of sources.
type Store interface {
	// Check reports all that would keep the source from publishing to the
	// topics. It changes nothing.
	Check(ctx context.Context, source string, topics []string) error
	// Peek returns the source's checkpoint, or nil if it never had one, without
	// disturbing its owner. It returns ErrCheckpointLost if there once was one.
	Peek(ctx context.Context, source string) ([]byte, error)
	// Settle returns once Peek is sure to see all that was committed before the call.
	Settle(ctx context.Context, source string) error
	// AwaitVacancy returns once the source's owner, if it has one, has missed a Heartbeat.
	AwaitVacancy(ctx context.Context, source string) error
	// Claim fences the source's last owner, and returns its final checkpoint, if
	// there is one. Only Peek tells a lost checkpoint from none.
	Claim(ctx context.Context, source string) (s Session, checkpoint []byte, err error)
}

// A Session is the ownership of one source.
type Session interface {
	// Prepare makes a topic ready for Commit, and returns the greatest
	// Record.Size that it takes. It may be called while Commit is running.
	Prepare(ctx context.Context, topic string) (maxSize int, err error)
	// MaxDeadSize returns the greatest Record.Size of a dead letter.
	MaxDeadSize() int
	// Begin waits until the sink can take a batch, so that the batch can be cut
	// as late as possible. It is optional, and Commit must follow at once.
	Begin(context.Context) error
	// Commit returns nil once the batch is durable. It gives up by itself when
	// the broker does not answer. After an error the batch may or may not have
	// been stored: close the session and claim again, to learn which.
	Commit(context.Context, *Batch) error
	Close() error
}

// DeadLetters is the part of a store that keeps a log of each source's dead letters.
type DeadLetters interface {
	// ReadDead passes each the records that are in the log now, with places that only grow.
	ReadDead(ctx context.Context, source string, each func(place int64, r *Record) error) error
	// TrimDead lets the log forget what precedes a place.
	TrimDead(ctx context.Context, source string, before int64) error
	// Redeliver returns a session that stores no checkpoint, and stores a batch's
	// dead letters no sooner than its records. It fences the last such session, and not the source's owner.
	Redeliver(ctx context.Context, source string) (Session, error)
}

var (
	// ErrCheckpointLost means that a source has run before, but its checkpoint is gone.
	ErrCheckpointLost = errors.New("the checkpoint was deleted")
	// ErrFenced means that a session is over because the source was claimed again.
	ErrFenced = errors.New("another cdc has claimed the source")
	// ErrBadTopic is wrapped by the error of Prepare when the name itself can never be used.
	ErrBadTopic = errors.New("not a usable topic name")
)
