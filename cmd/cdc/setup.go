package main

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/history"
	"github.com/cdc/cdc/internal/reconcile"
	"github.com/cdc/cdc/internal/relay"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql"
	"github.com/cdc/cdc/source/postgres"
)

// A setup is a configuration with its parts wired together.
type setup struct {
	*config.Config
	destination
	log    *zap.Logger
	chosen []config.Source
	// onlyQueries is for a command that reads no log, and so should not ask for the right to.
	onlyQueries bool
}

// relays returns a relay for each chosen source.
func (s *setup) relays() (relays []*relay.Relay) {
	for _, src := range s.chosen {
		relays = append(relays, s.relay(src))
	}
	return relays
}

func (s *setup) relay(src config.Source) *relay.Relay {
	opts := relay.Options{
		Name: src.Name, Start: src.Start, Poll: src.Mode == config.Poll, PollInterval: src.PollInterval,
		Schemas: s.Schemas.Store, RequireSchema: s.Schemas.Require,
		Open:  func(ctx context.Context) (source.Database, error) { return s.open(ctx, src) },
		Place: postgres.Place,
		Store: s.store, Broker: s.Sink.Broker, Log: s.logOf(src),
	}
	if src.Driver() == config.MySQL {
		opts.Place = mysql.Place
	}
	for _, t := range src.Tables {
		opts.Tables = append(opts.Tables, relay.TableOptions{Name: t.Entry(), Mapping: t.Options, AfterPublish: t.AfterPublish, Retain: t.Retain})
	}
	return relay.New(opts)
}

func (s *setup) logOf(src config.Source) *zap.Logger {
	return s.log.With(zap.String("source", src.Name))
}

func (s *setup) open(ctx context.Context, src config.Source) (source.Database, error) {
	password, err := src.Password.Or(src.PasswordFile)
	if err != nil {
		return nil, err
	}
	withoutLog := s.onlyQueries || src.Mode == config.Poll
	if src.Driver() == config.MySQL {
		opts := mysql.Options{Name: src.Name, URL: src.URL.Reveal(), Password: password, WithoutLog: withoutLog, Log: s.logOf(src)}
		for _, t := range src.Tables {
			opts.Tables = append(opts.Tables, mysql.TableOptions{Name: t.Name, Layouts: t.Layouts})
		}
		return mysql.Open(ctx, opts)
	}
	opts := postgres.Options{
		Name: src.Name, URL: src.URL.Reveal(), Password: password, WithoutLog: withoutLog, Log: s.logOf(src),
		Publication: src.Publication, Slot: src.Slot, ClaimedSlots: s.claimedSlots(),
	}
	for _, t := range src.Tables {
		opts.Tables = append(opts.Tables, postgres.TableOptions{Name: t.Entry(), Messages: t.Messages != ""})
	}
	return postgres.Open(ctx, opts)
}

func (s *setup) claimedSlots() (slots []string) {
	for _, src := range s.Sources {
		slots = append(slots, cmp.Or(src.Slot, postgres.OwnName(src.Name)))
	}
	return slots
}

func (s *setup) history() history.History {
	h := history.History{Kafka: s.kafka}
	if s.Archive.Store != nil {
		h.Archive = s.Archive.Store
	}
	return h
}

// reconcilers returns one for each chosen source.
func (s *setup) reconcilers() (all []reconcile.Source) {
	for _, chosen := range s.chosen {
		src := reconcile.Source{Relay: s.relay(chosen), PublishesTo: publishedBy(chosen), Letters: s.store, History: s.history()}
		for _, r := range s.Receivers {
			if selects(r.Sources, chosen.Name) {
				src.Receivers = append(src.Receivers, s.receiver(r))
			}
		}
		all = append(all, src)
	}
	return all
}

func (s *setup) receiver(r config.Receiver) reconcile.Receiver {
	return reconcile.Receiver{ReceiverOptions: r.ReceiverOptions, Open: func(ctx context.Context) (source.Database, error) {
		return s.open(ctx, config.Source{Name: r.Name, Access: r.Access, Mode: config.Poll, Tables: []config.Table{{Name: r.Table}}})
	}}
}

// needKafka refuses something that no other sink can do.
func (s *setup) needKafka(what string) error {
	if p := s.Sink.NeedsKafka(what); p != nil {
		return misuse(p)
	}
	return nil
}
