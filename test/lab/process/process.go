// Package process runs programs that never outlive the program that started them.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// Group is a set of programs in a process group of their own, where a terminal's Ctrl-C does not reach them.
//
// The group's leader is a shell that reads from a pipe and then kills the group. Only this program holds the
// other end, so the kernel closes it however this program ends, SIGKILL included.
type Group struct {
	leader   *exec.Cmd
	lifeline io.Closer

	mu      sync.Mutex
	members []*Process
	stopped bool
}

// NewGroup returns an empty group. The caller must stop it.
func NewGroup() (*Group, error) {
	leader := exec.Command("/bin/sh", "-c", "read -r _; kill -s KILL 0") //nolint:noctx // The pipe ends it.
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, fmt.Errorf("making a pipe for the process group's leader: %w", err)
	}
	if err := leader.Start(); err != nil {
		return nil, fmt.Errorf("starting the process group's leader: %w", err)
	}
	return &Group{leader: leader, lifeline: lifeline}, nil
}

// Start runs command, with its output written to the file logPath. Errors call it by name.
func (g *Group) Start(name, logPath string, command ...string) (*Process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return nil, fmt.Errorf("starting %s: its process group has been stopped", name)
	}

	log, err := os.Create(logPath)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	defer log.Close()

	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // The group ends it.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}

	p := &Process{name: name, logPath: logPath, cmd: cmd, exited: make(chan struct{})}
	go func() {
		// ProcessState holds the outcome.
		_ = cmd.Wait()
		close(p.exited)
	}()
	g.members = append(g.members, p)
	return p, nil
}

// Stop kills the programs, the newest first, and then anything that they started. It may be called again.
// They get no time to shut down: their state is thrown away, and an API server would take many seconds.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return
	}
	g.stopped = true
	for _, p := range slices.Backward(g.members) {
		p.Kill()
	}
	_ = g.lifeline.Close()
	// The leader kills itself along with the rest, so this always reports a signal.
	_ = g.leader.Wait()
}

// Process is one program of a Group.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
	killed  atomic.Bool
}

// PID returns the program's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill sends SIGKILL and waits until the program is gone.
func (p *Process) Kill() {
	p.killed.Store(true)
	// This fails only if the program is already gone.
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Terminate sends SIGTERM, as a kubelet does, and does not wait.
func (p *Process) Terminate() {
	p.killed.Store(true)
	// This fails only if the program is already gone.
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
}

// Wait is for a program that is meant to finish. It returns an error unless the exit status is zero.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s: %w", p.name, context.Cause(ctx))
	case <-p.exited:
	}
	if p.cmd.ProcessState.Success() {
		return nil
	}
	return p.exitError()
}

// WaitForCrash is for a program that is meant to keep running. It waits until the program is gone,
// and returns an error unless Kill, Terminate or Stop ended it.
func (p *Process) WaitForCrash() error {
	<-p.exited
	if p.killed.Load() {
		return nil
	}
	return p.exitError()
}

func (p *Process) exitError() error {
	ended := fmt.Errorf("%s ended with %s", p.name, p.cmd.ProcessState)
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return errors.Join(ended, err)
	}
	const shown = 10
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	lines = lines[max(0, len(lines)-shown):]
	return fmt.Errorf("%w; %s ends:\n  %s", ended, p.logPath, strings.Join(lines, "\n  "))
}
