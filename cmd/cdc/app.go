package main

import (
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
)

// An app is what every command starts from: its streams, and the flags that commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configPath     string
	asJSON, yes    bool
}

// load reads the configuration, and chooses the named sources, or with no names all.
func (a *app) load(names ...string) (*setup, error) {
	cfg, err := config.Load(a.configPath)
	if err != nil {
		return nil, misuse(err)
	}
	if err := checkSourceNames(a.configPath, names, cfg.SourceNames()); err != nil {
		return nil, err
	}
	return &setup{Config: cfg, destination: destinationOf(cfg), log: newLogger(a.stderr), chosen: choose(cfg.Sources, names)}, nil
}

// checkSourceNames refuses a name that is not among those that some place has.
func checkSourceNames(place string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return misuse(problem.New("%s has no source %q", place, name).WithFix("name one of %s", strings.Join(known, ", ")))
		}
	}
	return nil
}

// selects reports whether a name is among some, where none stands for all.
func selects(names []string, name string) bool {
	return len(names) == 0 || slices.Contains(names, name)
}

func choose(sources []config.Source, names []string) []config.Source {
	return slices.DeleteFunc(slices.Clone(sources), func(src config.Source) bool { return !selects(names, src.Name) })
}

// forEach asks a few sources at a time, so that one which does not answer delays the others little.
func forEach[S, T any](sources []S, ask func(S) T) []T {
	answers := make([]T, len(sources))
	var group errgroup.Group
	group.SetLimit(8)
	for i, r := range sources {
		group.Go(func() error { answers[i] = ask(r); return nil })
	}
	_ = group.Wait() // none fails
	return answers
}
