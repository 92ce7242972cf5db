package cluster

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/internal/wait"
	"github.com/cdc/cdc/sink/kafka"
)

// A Cluster is the instances that share some sources.
type Cluster interface {
	// Run runs the service as one of them.
	Run(ctx context.Context, service *relay.Service, instance string, log *zap.Logger) error
	// Describe returns the status of its sources, and of the expected ones even if no instance lists them.
	Describe(ctx context.Context, expected []string) (Status, error)
}

// DescribeStarted is Describe, but gives a source that is said to be starting the time for another report.
// Otherwise one that has just become ready would be shown as not flowing.
func DescribeStarted(ctx context.Context, c Cluster, expected []string) (Status, error) {
	starting := func(s Source) bool { return s.State == relay.Starting }
	for began := time.Now(); ; {
		status, err := c.Describe(ctx, expected)
		if err != nil || !slices.ContainsFunc(status.Sources, starting) || time.Since(began) > reportInterval+2*heartbeatInterval {
			return status, err
		}
		if err := wait.For(ctx, heartbeatInterval/2); err != nil {
			return status, err
		}
	}
}

// A Group is a cluster that is one of Kafka's consumer groups.
type Group struct {
	Store *kafka.Store
	Name  string
}

// Run implements Cluster.
func (g Group) Run(ctx context.Context, service *relay.Service, instance string, log *zap.Logger) error {
	return NewMember(g.Store, g.Name, instance, log).Run(ctx, service)
}
