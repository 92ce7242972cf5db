package config

import (
	"context"

	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/schema"
)

// Schemas says where the payloads' JSON Schemas are.
type Schemas struct {
	Dir      string `yaml:"dir"`
	Registry URL    `yaml:"registry"`
	Require  bool   `yaml:"require"`

	Store schema.Store // nil if there are none
}

func (s *Schemas) check(at *place) {
	switch {
	case s.Dir != "" && s.Registry.Reveal() != "":
		at.key("registry").fail(problem.New("schemas has both a dir and a registry").WithFix("keep one of them"))
	case s.Dir != "":
		// A folder is part of the configuration, so it is checked with the rest. A registry may be down for now.
		s.Store = schema.NewFolder(at.resolve(s.Dir))
		for _, bad := range problem.List(schema.Verify(context.Background(), s.Store)) {
			at.report.add(at.key("dir").line(), bad)
		}
	case s.Registry.Reveal() != "":
		registry, err := schema.NewRegistry(s.Registry.Reveal())
		if s.Store = registry; err != nil {
			at.key("registry").fail(problem.List(err)[0])
		}
	case s.Require:
		at.key("require").fail(problem.New("schemas are required, and there are none").WithFix("add `dir: FOLDER` or `registry: URL`"))
	}
}
