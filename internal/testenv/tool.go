package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cdc/cdc/internal/problem"
)

// Tool installs a package from conda-forge, and returns the path of one of its programs.
func Tool(ctx context.Context, pkg, version, program string) (string, error) {
	bin, err := conda(ctx, pkg, version)
	return filepath.Join(bin, program), err
}

var installing sync.Mutex // apt-get fails if another is running

// SystemTool returns the path of a program that conda-forge lacks, under the first of
// its names that is on PATH. If none is, it has apt-get install a package.
func SystemTool(ctx context.Context, pkg string, names ...string) (path string, err error) {
	installing.Lock()
	defer installing.Unlock()
	find := func() bool {
		return slices.ContainsFunc(names, func(name string) bool {
			path, err = exec.LookPath(name)
			return err == nil
		})
	}
	if find() {
		return path, nil
	}
	install := `apt-get update -q && apt-get install -q -y --no-install-recommends ` + pkg
	args := []string{"sh", "-c", install}
	if os.Geteuid() != 0 {
		args = append([]string{"sudo", "--non-interactive"}, args...)
	}
	if failure := (command{path: args[0], args: args[1:]}).run(ctx); !find() {
		return "", problem.New("%s is not on PATH, and could not be installed: %v", names[0], failure).WithFix("install %s", pkg)
	}
	return path, nil
}

// Promtool returns the one on PATH, or else unpacks Debian's package. Installing that would start a server.
func Promtool(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path, nil
	}
	dir, err := cached(ctx, "promtool", func(dir string) error {
		const unpack = `mkdir "$0" && cd "$0" && mkdir -p lists/partial && apt="apt-get -q -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD" &&
			$apt update && { $apt download promtool || $apt download prometheus; } && dpkg -x ./*.deb . && rm -r lists`
		return command{path: "sh", args: []string{"-c", unpack, dir}}.run(ctx)
	})
	if err != nil {
		return "", problem.New("promtool is not on PATH: %v", err).WithFix("install Prometheus")
	}
	return filepath.Join(dir, "usr", "bin", "promtool"), nil
}

// Client returns the command line that opens psql on a database, as the admin.
func (p *Postgres) Client(_ context.Context, database string) ([]string, error) {
	return []string{filepath.Join(p.bin, "psql"), p.URL(database)}, nil
}

// Client installs mysql, and returns the command line that opens it on a database, as the admin.
func (m *MySQL) Client(ctx context.Context, database string) ([]string, error) {
	mysql, err := Tool(ctx, "mysql-client", mysqlReleases["8.4"], "mysql")
	return []string{mysql, "--no-defaults", "-h" + loopback, "-P" + m.port.number, "-u" + adminUser, "-p" + adminPassword, database}, err
}
