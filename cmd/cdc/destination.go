package main

import (
	"context"
	"database/sql/driver"

	"github.com/cdc/cdc/internal/cluster"
	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/sink"
	"github.com/cdc/cdc/sink/kafka"
	"github.com/cdc/cdc/sink/state"
	"github.com/cdc/cdc/source/mysql"
	"github.com/cdc/cdc/source/postgres"
)

// A destination is a sink, and wherever its state is.
type destination struct {
	store interface {
		sink.Store
		sink.DeadLetters
		sink.Follower
	}
	cluster cluster.Cluster
	kafka   *kafka.Store // nil with any other sink
}

func destinationOf(cfg *config.Config) destination {
	if cfg.Sink.Broker == nil {
		store := kafka.New(cfg.Sink.Kafka)
		return destination{store, cluster.Group{Store: store, Name: cfg.Cluster}, store}
	}
	databases := map[string]*state.Database{}
	var shared *state.Database
	if cfg.State.URL.Reveal() != "" {
		shared = stateDatabase(cfg.State)
	}
	for _, src := range cfg.Sources {
		databases[src.Name] = stateDatabase(src.Access)
	}
	store := state.New(cfg.Sink.Broker, databases, shared)
	return destination{store, cluster.Leases{Store: store, Name: cfg.Cluster}, nil}
}

func stateDatabase(access config.Access) *state.Database {
	return state.NewDatabase(func(ctx context.Context) (driver.Conn, error) {
		password, err := access.Password.Or(access.PasswordFile)
		if err != nil {
			return nil, err
		}
		if access.Driver() == config.MySQL {
			return mysql.Connect(ctx, mysql.Options{URL: access.URL.Reveal(), Password: password})
		}
		return postgres.Connect(ctx, postgres.Options{Name: "state", URL: access.URL.Reveal(), Password: password})
	}, access.Driver() == config.Postgres)
}
