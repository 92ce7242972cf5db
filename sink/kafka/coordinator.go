package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/IBM/sarama"
)

// A coordinator is the broker that runs one transactional id's transactions, or one consumer group.
type coordinator struct {
	conn     *conn
	kind     sarama.CoordinatorType
	id       string
	brokerID int32
	known    bool
}

// find asks the cluster itself, as sarama's way sleeps for seconds on a new cluster.
func (c *coordinator) find() error {
	broker := c.conn.client.LeastLoadedBroker()
	if broker == nil {
		return cmp.Or(c.conn.refreshBrokers(), sarama.ErrOutOfBrokers)
	}
	response, err := broker.FindCoordinator(&sarama.FindCoordinatorRequest{
		Version: 2, CoordinatorKey: c.id, CoordinatorType: c.kind,
	})
	if err != nil {
		_ = c.conn.refreshBrokers() // which drops a broker that is gone
		return err
	}
	if err := errorOf(response.Err); err != nil {
		return err
	}
	c.brokerID, c.known = response.Coordinator.ID(), true
	return nil
}

// call retries request against the coordinator, wherever that moves.
func (c *coordinator) call(ctx context.Context, request func(*sarama.Broker) error) error {
	return retry(ctx, func() error {
		if !c.known {
			if err := c.find(); err != nil {
				return err
			}
		}
		broker, err := c.conn.client.Broker(c.brokerID)
		if err != nil {
			_ = c.conn.refreshBrokers() // it may be one that has just come back
		} else {
			err = request(broker)
		}
		c.known = err == nil || errors.Is(err, sarama.ErrConcurrentTransactions) || errors.Is(err, sarama.ErrRebalanceInProgress)
		return err
	})
}
