package controlplane

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
)

// A Process is a running command that a test can signal, or kill as a crash would.
// It is a catacomb.Worker.
type Process struct {
	cmd    *exec.Cmd
	log    string
	killed atomic.Bool
	dead   chan struct{}
	err    error // set before dead is closed
}

// StartProcess starts cmd, and appends its output to the file at log. On Linux it
// dies with this program.
func StartProcess(cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	dieWithParent(cmd)

	p := &Process{cmd: cmd, log: log, dead: make(chan struct{})}
	started := make(chan error)
	go p.run(started) //lostworker:ignore it has returned if the start failed
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	defer close(p.dead)
	// The kernel ties the child to the thread that started it, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	if err := p.cmd.Wait(); err != nil && !p.killed.Load() {
		log := p.Log()
		p.err = fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, log[max(0, len(log)-4000):])
	}
}

// Kill sends SIGKILL, and does not wait.
func (p *Process) Kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it fails only if the command has ended
}

// Wait waits for the command to end. If it failed, and not because of Kill, the
// error has the end of its log.
func (p *Process) Wait() error {
	<-p.dead
	return p.err
}

// Dead is closed once the command has ended.
func (p *Process) Dead() <-chan struct{} { return p.dead }

// Signal sends sig to the command.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Log returns the command's output so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(data)
}
