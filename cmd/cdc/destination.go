package main

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"

	"github.com/cdc/cdc/internal/cluster"
	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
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
		shared = stateDatabase(cfg.State, "the state's url")
	}
	for _, src := range cfg.Sources {
		databases[src.Name] = stateDatabase(src.Access, sourcesURL)
	}
	store := state.New(cfg.Sink.Broker, databases, shared)
	return destination{store, cluster.Leases{Store: store, Name: cfg.Cluster}, nil}
}

// sourcesURL is how a database's problems speak of its URL.
const sourcesURL = "the source's url"

func stateDatabase(access config.Access, urlName string) *state.Database {
	return state.NewDatabase(func(ctx context.Context) (driver.Conn, error) {
		conn, err := connect(ctx, access)
		if p, ok := errors.AsType[*problem.Problem](err); ok {
			p.Fix = strings.ReplaceAll(p.Fix, sourcesURL, urlName)
		}
		return conn, err
	}, access.Driver() == config.Postgres)
}

func connect(ctx context.Context, access config.Access) (driver.Conn, error) {
	password, err := access.Password.Or(access.PasswordFile)
	if err != nil {
		return nil, err
	}
	if access.Driver() == config.MySQL {
		return mysql.Connect(ctx, mysql.Options{URL: access.URL.Reveal(), Password: password})
	}
	return postgres.Connect(ctx, postgres.Options{Name: "state", URL: access.URL.Reveal(), Password: password})
}
