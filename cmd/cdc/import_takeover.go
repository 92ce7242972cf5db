package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/debezium"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
	"github.com/cdc/cdc/source/mysql"
	"github.com/cdc/cdc/source/postgres"
)

// takeOver gives the source a checkpoint at the connector's offset, and a configuration unless it has one.
func (a *app) takeOver(ctx context.Context, connector *debezium.Connector, src config.Source, text []byte, flags importFlags) error {
	offset, err := offsetOf(ctx, connector, flags)
	if err != nil {
		return err
	}
	undo, err := a.ensureConfig(text)
	if err != nil {
		return err
	}
	if err := a.resetTo(ctx, src, offset); err != nil {
		return errors.Join(err, undo()) // without its checkpoint, the source would start somewhere else
	}
	_, err = fmt.Fprintf(a.stdout, "%s has the connector's position. Next%s: cdc run -c %s. Then delete the connector, and do not resume it.\n",
		src.Name, passwordReminder(src), a.configPath)
	return err
}

func offsetOf(ctx context.Context, connector *debezium.Connector, flags importFlags) (debezium.Offset, error) {
	switch {
	case !connector.CanHandOver():
		return debezium.Offset{}, problem.New("the connector's slot cannot be taken over").
			WithFix("run this without --connect and --offsets, and do as it says about plugin.name")
	case flags.connect != "":
		return connector.FetchOffset(ctx, flags.connect)
	}
	return connector.ReadOffset(flags.offsets)
}

// ensureConfig writes the configuration unless there is one, and returns how to take that back.
func (a *app) ensureConfig(text []byte) (undo func() error, err error) {
	if _, err := os.Stat(a.configPath); err == nil {
		a.note("Using %s as it is.", a.configPath)
		return func() error { return nil }, nil
	}
	return func() error { return os.Remove(a.configPath) }, a.createConfig(text)
}

func (a *app) resetTo(ctx context.Context, src config.Source, offset debezium.Offset) error {
	// The configuration refers to the variable, though the password may have come from the connector.
	if err := os.Setenv(config.PasswordVariable, src.Password.Reveal()); err != nil {
		return err
	}
	s, err := a.load(src.Name)
	if err != nil {
		return err
	}
	db, err := s.open(ctx, s.chosen[0])
	if err != nil {
		return err
	}
	defer db.Close()
	place, err := placeOf(ctx, db, offset)
	if err != nil {
		return err
	}
	return s.relay(s.chosen[0]).Reset(ctx, place, a.confirm(ctx, src.Name))
}

// placeOf spells the place from which nothing after the offset is missed, as `checkpoint reset --from` takes it.
func placeOf(ctx context.Context, db source.Database, offset debezium.Offset) (string, error) {
	if _, err := db.Inspect(ctx); err != nil {
		return "", err
	}
	switch db := db.(type) {
	case *postgres.Database:
		return db.Resumable(ctx, offset.LSN)
	case *mysql.Database:
		if offset.GTIDs == "" {
			return db.Resumable(ctx, offset.File, offset.Position)
		}
	}
	return offset.GTIDs, nil
}
