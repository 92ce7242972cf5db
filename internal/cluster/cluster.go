package cluster

import (
	"context"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/sink/kafka"
)

// A Cluster is the instances that share some sources.
type Cluster interface {
	// Run runs the service as one of them.
	Run(ctx context.Context, service *relay.Service, instance string, log *zap.Logger) error
	// Describe returns the status of its sources, and of the expected ones even if no instance lists them.
	Describe(ctx context.Context, expected []string) (Status, error)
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
