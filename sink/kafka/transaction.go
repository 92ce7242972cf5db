package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

func transactionalID(source string) string { return "cdc." + source }

// redeliveryID is no source's transactionalID, as a source's name has no dot.
func redeliveryID(source string) string { return transactionalID(source) + ".redelivery" }

// open takes the transactional id for p. That fences whoever had it, and
// settles their last transaction. If p had it already, open changes the
// timeout, unless p has been fenced meanwhile.
func (c *coordinator) open(ctx context.Context, p *producer, timeout time.Duration) error {
	err := c.call(ctx, func(broker *sarama.Broker) error {
		return p.adopt(broker.InitProducerID(&sarama.InitProducerIDRequest{
			Version: 4, TransactionalID: &c.id, TransactionTimeout: timeout, ProducerID: p.id, ProducerEpoch: p.epoch,
		}))
	})
	if err != nil {
		return fmt.Errorf("taking the transactional id %s: %w", c.id, err)
	}
	p.transactional = &c.id
	return nil
}

// register gets p an id without transactions, by which brokers drop a batch that comes twice.
func (p *producer) register() error {
	err := p.adopt(p.conn.client.InitProducerID())
	if err != nil {
		_ = p.conn.refreshBrokers() // sarama has forgotten each one that failed
	}
	return err
}

func (p *producer) adopt(response *sarama.InitProducerIDResponse, err error) error {
	if err != nil {
		return err
	}
	if err := errorOf(response.Err); err != nil {
		return err
	}
	p.id, p.epoch = response.ProducerID, response.ProducerEpoch
	return nil
}

// include adds partitions to the transaction, which it opens if need be.
func (c *coordinator) include(ctx context.Context, p *producer, partitions []*partition) error {
	request := &sarama.AddPartitionsToTxnRequest{
		Version: 2, TransactionalID: c.id, ProducerID: p.id, ProducerEpoch: p.epoch,
		TopicPartitions: map[string][]int32{},
	}
	for _, part := range partitions {
		request.TopicPartitions[part.topic] = append(request.TopicPartitions[part.topic], part.id)
	}
	return c.call(ctx, func(broker *sarama.Broker) error {
		response, err := broker.AddPartitionsToTxn(request)
		if err != nil {
			return final{fmt.Errorf("beginning a transaction: %w", err)} // arriving late, it would open one that nobody ends
		}
		for topic, results := range response.Errors {
			for _, r := range results {
				if r.Err != sarama.ErrNoError && r.Err != sarama.ErrOperationNotAttempted {
					return fmt.Errorf("beginning a transaction on %s: %w", topic, r.Err)
				}
			}
		}
		return nil
	})
}

// end commits or aborts the open transaction.
func (c *coordinator) end(ctx context.Context, p *producer, commit bool) error {
	err := c.call(ctx, func(broker *sarama.Broker) error {
		response, err := broker.EndTxn(&sarama.EndTxnRequest{
			Version: 2, TransactionalID: c.id, ProducerID: p.id, ProducerEpoch: p.epoch, TransactionResult: commit,
		})
		if err != nil {
			return final{err} // arriving late, it would end the next transaction, half written
		}
		return errorOf(response.Err)
	})
	if err != nil {
		return fmt.Errorf("ending a transaction: %w", err)
	}
	return nil
}
