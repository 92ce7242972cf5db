package testenv

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Launch starts the server without waiting for it to answer.
func (s *Server) Launch() error {
	_, err := s.launch()
	return err
}

// Running reports whether the server has been started and has not exited.
func (s *Server) Running() bool {
	p := s.latest()
	return p != nil && p.running()
}

// Wait returns the exit status of the latest run. It kills the server if ctx ends first.
func (s *Server) Wait(ctx context.Context) (int, error) {
	p := s.latest()
	err := p.wait(ctx)
	return p.cmd.ProcessState.ExitCode(), err
}

// Freeze suspends the server's main process until Thaw.
func (s *Server) Freeze() error { return s.latest().cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() error { return s.latest().cmd.Process.Signal(syscall.SIGCONT) }

// Log returns the output of all the server's runs so far.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.LogPath()) // there is none before the first run
	return string(log)
}

// Usage is what the operating system has counted for a server since it started.
type Usage struct {
	CPU          time.Duration // of its main process and that one's children
	Memory, Peak uint64        // the main process's resident bytes
}

// Usage returns the figures of a running server. It needs Linux.
func (s *Server) Usage() (usage Usage, err error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return usage, err
	}
	const tick = 10 * time.Millisecond
	pid := s.PID()
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid) {
			usage.CPU += tick * time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime)
		}
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage, err
	}
	status, err := process.NewStatus()
	usage.Memory, usage.Peak = status.VmRSS, status.VmHWM
	return usage, err
}

// Program returns any program as a server that has not been started. Its Start does not wait for it.
func Program(path string, env ...string) (*Server, error) {
	s, err := newServer("program")
	if err == nil {
		s.command = func() command { return command{path: path, env: env, dir: s.scratch.dir} }
		s.ready = func(context.Context) error { return nil }
	}
	return s, err
}

// watchPeak follows a process until the function that it returns is called. The kernel's own figure at its exit includes its parent's.
func watchPeak(pid int) func() uint64 {
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		for peak := uint64(0); ; {
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(pollInterval):
				if process, err := procfs.NewProc(pid); err == nil {
					status, _ := process.NewStatus() // it may just have exited
					peak = max(peak, status.VmHWM)
				}
			}
		}
	}()
	return func() uint64 { close(stop); return <-result }
}
