// Package testenv installs and starts real PostgreSQL, MySQL and Apache Kafka
// for the tests, the demo and the benchmark, and breaks the network between
// them on request.
//
// It needs micromamba on PATH. Each server is installed on first use, into
// cdc-testenv under the user's cache folder (under /var/cache for root). It
// listens on a free port of 127.0.0.1 and keeps its data in a temporary folder.
//
// A context bounds the call that it is passed to; a server runs until Close.
package testenv

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// The account that may do anything, on both kinds of database.
	adminUser, adminPassword = "admin", "testenv-secret"

	pollInterval = 50 * time.Millisecond
	probeTimeout = 5 * time.Second
	pollTimeout  = 2 * time.Minute
)

// A Server is a program with a port and a folder of its own, which it keeps
// across restarts. Its methods are safe for concurrent use.
type Server struct {
	name    string
	port    port
	scratch scratch
	command func() command              // asked anew at each start
	ready   func(context.Context) error // nil once the server answers clients

	mu      sync.Mutex
	process *process // the latest run; nil before the first
}

func newServer(name string) (*Server, error) {
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	scratch, err := newScratch(name)
	if err != nil {
		port.release()
		return nil, err
	}
	return &Server{name: name, port: port, scratch: scratch}, nil
}

// Addr returns the host:port that the server listens on.
func (s *Server) Addr() string { return s.port.addr() }

// LogPath returns the file that holds the output of all the server's runs.
func (s *Server) LogPath() string { return s.path("server.log") }

// PID returns the id of the server's main process in its latest run.
func (s *Server) PID() int { return s.latest().cmd.Process.Pid }

// Start starts the server again, with the same port and data, and waits until
// it answers. A server that is running is only waited for.
func (s *Server) Start(ctx context.Context) error {
	p, err := s.launch()
	if err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.exited:
			cancel(fmt.Errorf("it ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := poll(ctx, s.ready); err != nil {
		p.kill()
		log, _ := os.ReadFile(s.LogPath())
		return fmt.Errorf("start %s: %w\nits log ends:\n%s", s.name, err, tail(log))
	}
	return nil
}

// Stop shuts the server down cleanly, and kills it if ctx ends first.
func (s *Server) Stop(ctx context.Context) error {
	p := s.latest()
	p.signal(p.stopSignal)
	if err := p.wait(ctx); err != nil {
		return fmt.Errorf("stop %s: %w", s.name, err)
	}
	return nil
}

// Kill crashes the server, and returns once all its processes are gone.
func (s *Server) Kill() {
	if p := s.latest(); p != nil {
		p.kill()
	}
}

// Close kills the server and removes its data and its log.
func (s *Server) Close() error {
	s.Kill()
	s.port.release()
	return s.scratch.remove()
}

// setUp has prepare fill the folder of a new server and starts it, or else
// closes it.
func (s *Server) setUp(ctx context.Context, prepare func() error) error {
	err := prepare()
	if err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		s.Close()
	}
	return err
}

func (s *Server) launch() (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil && s.process.running() {
		return s.process, nil
	}
	log, err := openToAppend(s.LogPath())
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p, err := s.command().start(log)
	if err != nil {
		return nil, err
	}
	s.process = p
	return p, nil
}

func (s *Server) latest() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

func (s *Server) path(name string) string { return filepath.Join(s.scratch.dir, name) }

func (s *Server) adminURL(scheme, database string) string {
	u := url.URL{Scheme: scheme, User: url.UserPassword(adminUser, adminPassword), Host: s.Addr(), Path: "/" + database}
	return u.String()
}

// poll calls probe until it succeeds.
func poll(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	for {
		probeCtx, cancelProbe := context.WithTimeout(ctx, probeTimeout)
		err := probe(probeCtx)
		cancelProbe()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last try: %w)", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

func (s *Server) listens(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return err
	}
	return conn.Close()
}
