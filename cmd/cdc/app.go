package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql"
	"github.com/cdc/cdc/source/postgres"
)

// An app is what every command starts from.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configPath     string
}

// A setup is a configuration with its parts wired together.
type setup struct {
	*config.Config
	destination
	log    *zap.Logger
	chosen []config.Source
	// onlyQueries is for a command that reads no log, and so should not ask for the right to.
	onlyQueries bool
}

// load reads the configuration, and chooses the named sources, or with no names all.
func (a *app) load(names ...string) (*setup, error) {
	cfg, err := config.Load(a.configPath)
	if err != nil {
		return nil, exit{exitUsage, err}
	}
	s := &setup{Config: cfg, destination: destinationOf(cfg), log: newLogger(a.stderr)}
	known := cfg.SourceNames()
	for _, src := range cfg.Sources {
		if len(names) == 0 || slices.Contains(names, src.Name) {
			s.chosen = append(s.chosen, src)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, exit{exitUsage, problem.New("%s has no source %q", a.configPath, name).WithFix("name one of %s", strings.Join(known, ", "))}
		}
	}
	return s, nil
}

// relays returns a relay for each chosen source.
func (s *setup) relays() (relays []*relay.Relay) {
	for _, src := range s.chosen {
		opts := relay.Options{
			Name: src.Name, Start: src.Start, Poll: src.Mode == config.Poll, PollInterval: src.PollInterval,
			Schemas: s.Schemas.Store, RequireSchema: s.Schemas.Require,
			Open:  func(ctx context.Context) (source.Database, error) { return s.open(ctx, src) },
			Place: map[config.Driver]func(source.Position) string{config.Postgres: postgres.Place, config.MySQL: mysql.Place}[src.Driver()],
			Store: s.store, Broker: s.Sink.Broker, Log: s.log.With(zap.String("source", src.Name)),
		}
		for _, t := range src.Tables {
			opts.Tables = append(opts.Tables, relay.TableOptions{Name: t.Entry(), Mapping: t.Options, AfterPublish: t.AfterPublish, Retain: t.Retain})
		}
		relays = append(relays, relay.New(opts))
	}
	return relays
}

func (s *setup) open(ctx context.Context, src config.Source) (source.Database, error) {
	password, err := src.Password.Or(src.PasswordFile)
	if err != nil {
		return nil, err
	}
	log, withoutLog := s.log.With(zap.String("source", src.Name)), s.onlyQueries || src.Mode == config.Poll
	if src.Driver() == config.MySQL {
		opts := mysql.Options{Name: src.Name, URL: src.URL.Reveal(), Password: password, WithoutLog: withoutLog, Log: log}
		for _, t := range src.Tables {
			opts.Tables = append(opts.Tables, mysql.TableOptions{Name: t.Name, Layouts: t.Layouts})
		}
		return mysql.Open(ctx, opts)
	}
	opts := postgres.Options{
		Name: src.Name, URL: src.URL.Reveal(), Password: password,
		Publication: src.Publication, Slot: src.Slot, WithoutLog: withoutLog, Log: log,
	}
	for _, t := range src.Tables {
		opts.Tables = append(opts.Tables, postgres.TableOptions{Name: t.Entry(), Messages: t.Messages != ""})
	}
	for _, other := range s.Sources {
		opts.ClaimedSlots = append(opts.ClaimedSlots, cmp.Or(other.Slot, postgres.OwnName(other.Name)))
	}
	return postgres.Open(ctx, opts)
}

func (s *setup) history() history.History {
	h := history.History{Kafka: s.kafka}
	if s.Archive.Store != nil {
		h.Archive = s.Archive.Store
	}
	return h
}

// explore opens a database for which there is no configuration yet.
func (a *app) explore(ctx context.Context, src config.Source, tables ...string) (source.Database, error) {
	for _, name := range tables {
		src.Tables = append(src.Tables, config.Table{Name: name})
	}
	return (&setup{Config: &config.Config{}, log: newLogger(a.stderr), onlyQueries: true}).open(ctx, src)
}
