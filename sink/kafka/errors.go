package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/sdk/event"
	"github.com/cdc/cdc/sink"
)

// errorOf turns a response's error code into an error.
func errorOf(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// final marks an error after which the request must not be sent again.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// retriable reports whether the same request may yet succeed.
func retriable(err error) bool {
	if _, ok := errors.AsType[final](err); ok || problem.Lasting(err) {
		return false
	}
	code, ok := errors.AsType[sarama.KError](err)
	if !ok {
		return true // a connection failed
	}
	switch code {
	case sarama.ErrUnknownTopicOrPartition, sarama.ErrLeaderNotAvailable, sarama.ErrNotLeaderForPartition,
		sarama.ErrRequestTimedOut, sarama.ErrBrokerNotAvailable, sarama.ErrReplicaNotAvailable,
		sarama.ErrNetworkException, sarama.ErrKafkaStorageError, sarama.ErrOffsetNotAvailable,
		sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend, sarama.ErrNotController,
		sarama.ErrOffsetsLoadInProgress, sarama.ErrConsumerCoordinatorNotAvailable,
		sarama.ErrNotCoordinatorForConsumer, sarama.ErrConcurrentTransactions, sarama.ErrThrottlingQuotaExceeded:
		return true
	}
	return false
}

func unreachable(brokers []string, dialFailure, err error) error {
	if _, late := errors.AsType[*problem.Problem](err); late {
		err = fmt.Errorf("it did not answer within %v", patience)
	}
	return problem.Passing("Kafka cannot be reached at %s: %v", strings.Join(brokers, ", "), cmp.Or(dialFailure, err)).
		WithFix("start Kafka, or correct sink.kafka.brokers; its listener must be within reach of this machine, and may need sink.kafka.tls or sasl")
}

func timedOut(limit time.Duration, dialFailure, err error) error {
	switch {
	case errors.Is(err, sarama.ErrConsumerCoordinatorNotAvailable):
		return problem.Passing("Kafka has had no transaction coordinator for %v", limit).
			WithFix("bring its brokers back. On a cluster of fewer than three, set transaction.state.log.replication.factor=1 " +
				"and transaction.state.log.min.isr=1. If it has no transactions, set sink.kafka.delivery: at-least-once")
	case dialFailure != nil:
		return problem.Passing("Kafka did not answer within %v; it has a broker at %v", limit, dialFailure).
			WithFix("start that broker. If it is running, its advertised.listeners must give an address that this machine can reach")
	}
	return problem.Passing("Kafka did not answer within %v: %v", limit, err).
		WithFix("look at the brokers' health and the network to them")
}

// explain turns the answers that call for a person into problems.
func explain(source string, err error) error {
	code, _ := errors.AsType[sarama.KError](err)
	switch code {
	case sarama.ErrProducerFenced, sarama.ErrInvalidProducerEpoch:
		return fmt.Errorf("%w, or this one was paused for over %v", sink.ErrFenced, patience)
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrTransactionalIDAuthorizationFailed, sarama.ErrClusterAuthorizationFailed:
		return problem.New("Kafka refused access: %v", err).
			WithFix("ask for the ACLs that docs/kafka.md lists for this command, among them %s", ownACLs(source))
	case sarama.ErrInvalidTransactionTimeout:
		return problem.New("the brokers' transaction.max.timeout.ms is too low: %v", err).
			WithFix("raise it to %d or more", hugeBatchTimeout.Milliseconds())
	case sarama.ErrUnsupportedVersion:
		return problem.New("the broker lacks a request that cdc needs: %v", err).
			WithFix("use Kafka 2.8 or later. If the cluster has no transactions, set sink.kafka.delivery: at-least-once")
	}
	return err
}

// ownACLs lists what a source, an archiver, a replay or a consumer group's retry needs apart from the events' topics.
func ownACLs(owner string) string {
	deadLetters := "Write, DescribeConfigs and Create on the topic " + sink.DeadLetterTopic(owner)
	checkpoints := "Read, Write, DescribeConfigs and Create on the topic " + checkpointTopic(owner)
	const id = "; Write on the transactional id "
	switch {
	case isSource(owner):
		return deadLetters + "; " + checkpoints + id + transactionalID(owner) + ", and for `cdc dlq` on " + redeliveryID(owner)
	case strings.HasSuffix(sink.DeadLetterTopic(owner), event.DeadLetterSuffix):
		return deadLetters + id + redeliveryID(owner)
	}
	return checkpoints + id + transactionalID(owner)
}
