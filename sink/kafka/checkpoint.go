package kafka

import (
	"context"
	"fmt"
	"strconv"

	"github.com/IBM/sarama"

	"github.com/cdc/cdc/sink"
)

// The checkpoint topic holds two kinds of record, told apart by their key.
//
// Each session begins with a claim, and reads the topic up to it, so that it
// misses nothing that an earlier session stored. The claim's offset is the
// session's term, which each of its checkpoints carries in a header. Without
// transactions nothing keeps a displaced session from writing one checkpoint
// more, so the one that counts is the last of the highest term.
const (
	claimKey      = "claim"
	checkpointKey = "checkpoint"
	termHeader    = "term"
)

// readCheckpoint returns the checkpoint that counts, or nil. If claim is not
// negative, it first waits for all before that offset to be settled.
func (c *conn) readCheckpoint(ctx context.Context, topic string, claim int64) (checkpoint []byte, err error) {
	err = retry(ctx, func() error {
		oldest, err := c.client.GetOffset(topic, 0, sarama.OffsetOldest)
		if err == nil {
			checkpoint, err = c.searchBackwards(topic, oldest, claim)
		}
		if err != nil {
			_ = c.client.RefreshMetadata(topic) // the leader may have moved
			return err
		}
		if checkpoint == nil && oldest > 0 {
			return final{sink.ErrCheckpointLost}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", topic, err)
	}
	return checkpoint, nil
}

// searchBackwards reads ever more of the topic's end, as compaction may be far behind.
func (c *conn) searchBackwards(topic string, oldest, claim int64) ([]byte, error) {
	end, err := c.client.GetOffset(topic, 0, sarama.OffsetNewest)
	if err != nil {
		return nil, err
	}
	const enough = 8 // more checkpoints than displaced sessions add after the one that counts
	for span := int64(64); ; span *= 8 {
		var best []byte
		var bestTerm, seen int64
		var certain bool
		from := max(oldest, end-span)
		settled, err := c.readCommitted(topic, from, max(end, claim+1), func(r stored) {
			if string(r.Key) != checkpointKey {
				return
			}
			if seen++; termOf(r) >= bestTerm {
				best, bestTerm, certain = r.Value, termOf(r), r.transactional // a displaced session cannot commit
			}
		})
		switch {
		case err != nil:
			return nil, err
		case settled <= claim:
			return nil, fmt.Errorf("an earlier transaction is still open: %w", sarama.ErrConcurrentTransactions)
		case certain || seen >= enough || from == oldest:
			return best, nil
		}
	}
}

func termOf(r stored) int64 {
	for _, h := range r.Headers {
		if string(h.Key) == termHeader {
			term, _ := strconv.ParseInt(string(h.Value), 10, 64)
			return term
		}
	}
	return 0
}
