package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// Kafka says where the events are.
type Kafka struct {
	Brokers []string
	// Topics are read from their oldest record by a group that is new. The first event creates one of cdc's, so they need not exist yet.
	Topics []string
	// Raw is for tables with `format: raw`. The other formats are told apart by themselves.
	Raw bool
	// Configure, if set, may change the client's settings, as for TLS or a login.
	Configure func(*sarama.Config)
}

func (k Kafka) config(group string) (*sarama.Config, error) {
	if len(k.Brokers) == 0 || len(k.Topics) == 0 {
		return nil, errors.New("consumer: Kafka needs Brokers and Topics")
	}
	config := sarama.NewConfig()
	config.ClientID, config.Version = group, sarama.V2_8_0_0
	config.Metadata.Full, config.Metadata.AllowAutoTopicCreation = false, false
	config.Metadata.RefreshFrequency = 30 * time.Second // which is how soon a new partition is noticed
	config.Consumer.IsolationLevel, config.Consumer.Offsets.Initial = sarama.ReadCommitted, sarama.OffsetOldest
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategySticky()}
	config.Consumer.Group.Heartbeat.Interval, config.Consumer.Retry.Backoff = time.Second, 250*time.Millisecond
	config.Consumer.Group.Rebalance.Retry.Backoff, config.Consumer.MaxWaitTime = 250*time.Millisecond, 250*time.Millisecond
	config.Consumer.Return.Errors = true
	config.Producer.RequiredAcks, config.Producer.Return.Successes, config.Producer.MaxMessageBytes = sarama.WaitForAll, true, 64<<20
	if k.Configure != nil {
		k.Configure(config)
	}
	return config, config.Validate()
}

// Run handles events until ctx ends, lets the running handlers finish, commits the offsets and returns nil.
// It rides out any outage, and returns an error only for what someone has to fix.
//
// It creates two topics for the group if they are missing: see [DeadLetterTopic] and [RetryTopic].
func (c *Consumer[Tx]) Run(ctx context.Context, k Kafka) error {
	err := c.open(ctx)
	if err == nil {
		err = c.persevere(ctx, k)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *Consumer[Tx]) persevere(ctx context.Context, k Kafka) error {
	config, err := k.config(c.opts.Group)
	if err != nil {
		return err
	}
	for warn := c.warner(); ctx.Err() == nil; sleep(ctx, jittered(outagePause)) {
		switch err := consume(ctx, c, k, config, warn); {
		case refused(err):
			return fmt.Errorf("consumer: %w: check the login, and grant Read on the group %s, its topics and %s, and Write on %s",
				err, c.opts.Group, RetryTopic(c.opts.Group), DeadLetterTopic(c.opts.Group))
		case errors.Is(err, sarama.ErrInconsistentGroupProtocol):
			return fmt.Errorf("consumer: the group %s is in use by another kind of program, such as a cdc cluster of that name: choose another Group", c.opts.Group)
		case errors.Is(err, errCannotCreate):
			return err
		case ctx.Err() == nil:
			warn("waiting for Kafka", err)
		}
	}
	return nil
}

func refused(err error) bool {
	return slices.ContainsFunc([]error{
		sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrGroupAuthorizationFailed, sarama.ErrTopicAuthorizationFailed,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

// consume is a member of the group until something fails.
func consume(ctx context.Context, service Service, k Kafka, config *sarama.Config, warn func(string, error)) error {
	name := service.options().Group
	office, err := openOffice(k.Brokers, config, name, service.options().Retain)
	if err != nil {
		return err
	}
	defer office.close()
	group, err := sarama.NewConsumerGroup(k.Brokers, name, config)
	if err != nil {
		return err
	}
	defer group.Close()
	stopPruning := service.startPruning(ctx, func(t time.Time) (bool, error) { return office.holdsOlder(k.Topics, t) })
	defer stopPruning()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for err := range group.Errors() {
			if warn("Kafka reports a fault", err); refused(err) {
				stop(err)
			}
		}
	}()
	for err == nil && ctx.Err() == nil { // once for each rebalance
		var present, missing []string
		if present, missing, err = office.sort(k.Topics); err != nil {
			break
		}
		session, end := context.WithCancel(ctx)
		if len(missing) > 0 {
			service.options().Log.Warn("waiting for topics that do not exist yet", "topics", missing)
			go office.awaitAny(session, missing, end)
		}
		err = group.Consume(session, append(present, RetryTopic(name)), &member{service: service, office: office, raw: k.Raw})
		if session.Err() != nil {
			err = nil
		}
		end()
	}
	return errors.Join(err, context.Cause(ctx))
}
