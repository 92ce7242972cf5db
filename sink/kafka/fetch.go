package kafka

import (
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// A stored is a record that has been fetched.
type stored struct {
	*sarama.Record
	offset        int64
	sent          time.Time
	transactional bool
}

type visitor func(stored)

// readCommitted passes each the committed records of partition 0 from an offset
// until end or the first open transaction, and returns how far it came.
// sarama's consumer cannot tell that it has reached an end.
func (c *conn) readCommitted(topic string, offset, end int64, each visitor) (int64, error) {
	for offset < end {
		next, err := c.fetchCommitted(topic, 0, offset, fetchSize, each)
		if err != nil || next == offset {
			return next, err
		}
		offset = next
	}
	return offset, nil
}

// fetchCommitted makes one request. The offset that it returns is the same if an open transaction is in the way.
func (c *conn) fetchCommitted(topic string, partition int32, offset int64, maxBytes int32, each visitor) (int64, error) {
	leader, err := c.client.Leader(topic, partition)
	if err != nil {
		return 0, err
	}
	const sessionless = -1
	request := &sarama.FetchRequest{Version: 10, MaxBytes: maxBytes, Isolation: sarama.ReadCommitted, SessionEpoch: sessionless} // the first with zstd
	request.AddBlock(topic, partition, offset, maxBytes, -1)
	response, err := leader.Fetch(request)
	if err != nil {
		_ = leader.Close() // so that the next attempt dials again
		return 0, err
	}
	block := response.GetBlock(topic, partition)
	if block == nil {
		return 0, sarama.ErrIncompleteResponse
	}
	if err := errorOf(block.Err); err != nil {
		return 0, err
	}
	switch next := walkCommitted(block, each); {
	case next > offset:
		return next, nil
	case offset >= block.LastStableOffset:
		return offset, nil
	}
	return offset + 1, nil // sarama drops a batch that compaction has emptied
}

// walkCommitted skips the records of aborted transactions, and returns the offset after the block.
func walkCommitted(block *sarama.FetchResponseBlock, each visitor) (next int64) {
	aborted := block.AbortedTransactions
	for _, set := range block.RecordsSet {
		batch := set.RecordBatch
		if batch == nil || batch.PartialTrailingRecord {
			continue
		}
		next = batch.LastOffset() + 1
		covers := func(t *sarama.AbortedTransaction) bool {
			return t.ProducerID == batch.ProducerID && t.FirstOffset <= batch.FirstOffset
		}
		switch {
		case batch.Control: // the end of its producer's transaction
			aborted = slices.DeleteFunc(aborted, covers)
		case !batch.IsTransactional || !slices.ContainsFunc(aborted, covers):
			for _, r := range batch.Records {
				sent := batch.FirstTimestamp.Add(r.TimestampDelta)
				if batch.LogAppendTime {
					sent = batch.MaxTimestamp
				}
				each(stored{r, batch.FirstOffset + r.OffsetDelta, sent, batch.IsTransactional})
			}
		}
	}
	return next
}
