package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Binary is cdc, built from the checkout that the current folder is in.
type Binary struct{ scratch scratch }

// BuildCDC builds cdc, passing go build any further flags.
func BuildCDC(ctx context.Context, flags ...string) (*Binary, error) {
	b, err := Elsewhere()
	if err != nil {
		return nil, err
	}
	args := append(append([]string{"build", "-o", b.Path()}, flags...), "github.com/cdc/cdc/cmd/cdc")
	if err := (command{path: "go", args: args}).run(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Elsewhere returns a place for a cdc that the caller puts at its Path.
func Elsewhere() (*Binary, error) {
	scratch, err := newScratch("binary")
	return &Binary{scratch}, err
}

// Path returns the program's file.
func (b *Binary) Path() string { return b.scratch.dir + "/cdc" }

// Close removes the program.
func (b *Binary) Close() error { return b.scratch.remove() }

// A CDC is one instance of `cdc run`, with a configuration and an HTTP port of
// its own. Its Start waits for /readyz.
type CDC struct {
	*Server
	// Env is added to the environment of each run and each command.
	Env    []string
	binary *Binary
}

// New returns an instance that has not been started. See Configure.
func (b *Binary) New(config string) (*CDC, error) {
	server, err := newServer("cdc")
	if err != nil {
		return nil, err
	}
	c := &CDC{Server: server, binary: b}
	server.command = func() command {
		return command{path: b.Path(), args: []string{"run", "-c", c.ConfigPath()}, env: c.Env, dir: c.scratch.dir}
	}
	server.ready = func(ctx context.Context) error {
		status, body, err := c.Get(ctx, "/readyz")
		if err == nil && status != http.StatusOK {
			err = errors.New(body)
		}
		return err
	}
	if err := c.Configure(config); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// ConfigPath returns the configuration file.
func (c *CDC) ConfigPath() string { return c.path("cdc.yaml") }

// Listen stands for an instance's address in a configuration that has an http block of its own.
const Listen = "LISTEN_ADDRESS"

// Configure sets the configuration for later runs and commands. Unless that says
// otherwise, the instance listens at its own port and is alone in its cluster.
func (c *CDC) Configure(config string) error {
	if !strings.Contains(config, Listen) {
		config += "\nhttp: {listen: " + Listen + "}\n"
	}
	if !strings.Contains("\n"+config, "\ncluster:") {
		config += "\ncluster: cdc-" + c.port.number + "\n"
	}
	return os.WriteFile(c.ConfigPath(), []byte(strings.Replace(config, Listen, strconv.Quote(c.Addr()), 1)), 0o600)
}

// States returns what each source is doing on the instance, or nil if that does not answer.
func (c *CDC) States(ctx context.Context) (states map[string]string) {
	_, body, _ := c.Get(ctx, "/readyz")
	_ = json.Unmarshal([]byte(body), &states)
	return states
}

// Streaming returns the names of the sources whose logs the instance is following, in order.
func (c *CDC) Streaming(ctx context.Context) (sources []string) {
	for source, state := range c.States(ctx) {
		if state == "streaming" {
			sources = append(sources, source)
		}
	}
	slices.Sort(sources)
	return sources
}

// Get fetches one of the instance's pages.
func (c *CDC) Get(ctx context.Context, path string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Addr()+path, nil)
	if err != nil {
		return 0, "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// A Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
	Peak           uint64 // its resident bytes, if it ran for long enough on Linux
}

// Command runs cdc with the instance's configuration, unless args name another, and waits for it.
func (c *CDC) Command(ctx context.Context, stdin string, args ...string) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.binary.Path(), append([]string{"-c", c.ConfigPath()}, args...)...)
	cmd.Env, cmd.SysProcAttr = append(cmd.Environ(), c.Env...), childAttributes(nil, syscall.SIGKILL)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	peak := watchPeak(cmd.Process.Pid)
	err := cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = ctx.Err()
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), peak()}, err
}
