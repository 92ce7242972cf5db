package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/cdc/cdc/internal/config"
	"github.com/cdc/cdc/internal/problem"
	"github.com/cdc/cdc/source"
)

// explore opens a database for which there is no configuration yet.
func (a *app) explore(ctx context.Context, src config.Source, tables ...string) (source.Database, error) {
	for _, name := range tables {
		src.Tables = append(src.Tables, config.Table{Name: name})
	}
	return (&setup{Config: &config.Config{}, log: newLogger(a.stderr), onlyQueries: true}).open(ctx, src)
}

// createConfig never replaces a file.
func (a *app) createConfig(text []byte) error {
	file, err := os.OpenFile(a.configPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return problem.New("%s is there already", a.configPath).WithFix("name another file with -c, or print the configuration with -c -")
	} else if err != nil {
		return problem.New("cannot write the configuration: %v", err).WithFix("name another file with -c")
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

func passwordReminder(src config.Source) string {
	if !strings.Contains(src.SafeURL(), config.PasswordVariable) {
		return ""
	}
	return ", with the password in $" + config.PasswordVariable
}
