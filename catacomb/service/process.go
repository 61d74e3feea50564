package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// Process describes a child process to [Exec].
type Process struct {
	// Name is the last part of its path. The default is the program's file name.
	Name string

	// Cmd is required, and must not have been started. Make it with [exec.Command]: the
	// context of [exec.CommandContext] would kill it with no grace. Exec waits for it.
	//
	// Its WaitDelay, for which output is copied after the exit, is 1 s unless it is set. A
	// Stdin, Stdout or Stderr that blocks holds up the stop, so end it in an OnDying hook.
	Cmd *exec.Cmd

	// Grace is the time between SIGTERM and SIGKILL. The default is 10 s.
	Grace time.Duration
}

// Exec starts a process in a process group of its own, and keeps it running as
// [catacomb.Catacomb.Keep] does a task: if it exits, c fails with an [*exec.ExitError], or
// with [catacomb.ErrEnded] if the status was 0. If it cannot be started, Exec returns why.
//
// When c starts dying, or the process has exited, its group gets SIGTERM, and SIGKILL
// after Grace. A process that fails as it stops is logged, and does not fail c. On Linux
// the process also gets SIGKILL if this program dies. On a system without signals, such as
// Windows, the process alone is killed at once.
//
// If this program inherits orphans, as the first process of a container does, Exec
// collects those of the group as it stops them. So start no other Cmd in that group: Exec
// could collect it too, and its Wait would then fail.
func Exec(c *catacomb.Catacomb, p Process) (err error) {
	if p.Cmd == nil {
		return fmt.Errorf("service %q: Process.Cmd is nil", p.Name)
	}
	p.Name = cmp.Or(p.Name, filepath.Base(p.Cmd.Path))
	defer func() {
		if err != nil {
			err = fmt.Errorf("service %q: %w", p.Name, err)
		}
	}()
	if err := check(c, "Process.Grace", p.Grace); err != nil {
		return err
	}
	child := &process{Process: p, owner: c, exited: make(chan struct{})}
	if err := child.start(); err != nil {
		return err
	}
	if err := c.Keep(p.Name, child.run); err != nil {
		child.kill()
		<-child.exited
		return err
	}
	return nil
}

type process struct {
	Process
	owner  *catacomb.Catacomb
	exited chan struct{} // closed once err is set
	err    error         // of Cmd.Wait
}

// pipeDelay is how long output is copied once the process has exited. Its own children
// may have the pipes open for ever, and its exit must be noticed.
const pipeDelay = time.Second

func (p *process) start() error {
	if err := p.configure(); err != nil {
		return err
	}
	p.Cmd.WaitDelay = cmp.Or(p.Cmd.WaitDelay, pipeDelay)
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, and another
		// goroutine could end this one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.Cmd.Start()
		if started <- err; err == nil {
			p.err = p.Cmd.Wait()
			close(p.exited)
		}
	}()
	return <-started
}

func (p *process) run(ctx context.Context) error {
	catacomb.SetStatus(ctx, fmt.Sprint("pid ", p.Cmd.Process.Pid))
	ended := p.awaitExit(ctx)
	failed := ended != nil && !lifecycle.ScopeOf(ctx).Stopping()
	if failed {
		failNow(ctx, p.owner, ended)
	}

	grace := cmp.Or(p.Grace, defaultGrace)
	catacomb.SetStatus(ctx, fmt.Sprintf("giving process group %d up to %v to exit", p.Cmd.Process.Pid, grace))
	p.terminate()
	if !p.awaitGroup(grace) && (!p.isGone() || p.groupExists()) {
		p.kill()
		lifecycle.LogRepeated(ctx, slog.LevelWarn, "killed a process group that outlasted the grace", "pid", p.Cmd.Process.Pid, "grace", grace)
		p.awaitGroup(pipeDelay)
	}
	if p.isGone() {
		catacomb.SetStatus(ctx, "waiting for a call of its Stdin, Stdout or Stderr to return")
	}
	<-p.exited
	switch {
	case failed && errors.Is(ended, errBlocked):
		return p.exitError()
	case !failed && p.failedInStopping():
		lifecycle.LogRepeated(ctx, slog.LevelWarn, "process failed as it stopped", "error", p.err)
	}
	return nil
}

var errBlocked = errors.New("the process has exited, but a call of its Stdin, Stdout or Stderr has not returned")

// awaitExit returns why the process has ended, or nil if ctx ends first. Cmd.Wait does not
// return while a reader or writer of the program's blocks, so the process is polled too.
func (p *process) awaitExit(ctx context.Context) error {
	for delay, gone := pipeDelay, false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-p.exited:
			return p.exitError()
		case <-pause.After(delay):
		}
		if gone {
			return errBlocked
		}
		if gone = p.isGone(); gone {
			delay = max(p.Cmd.WaitDelay, p.Cmd.WaitDelay+pipeDelay) // the sum may overflow
		}
	}
}

// exitError describes an exit that nobody asked for. It is called once exited is closed.
func (p *process) exitError() error {
	if p.err == nil || errors.Is(p.err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %v", catacomb.ErrEnded, p.Cmd.ProcessState)
	}
	return p.err
}

// awaitGroup reports whether the process and its group are gone within limit. The others
// in the group are seldom our children, so they can only be polled.
func (p *process) awaitGroup(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	if pause.Sleep(limit, p.exited) {
		return false
	}
	for p.groupExists() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(10 * time.Millisecond)
	}
	return true
}
