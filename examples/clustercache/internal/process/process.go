// Package process runs a child process as a worker.
package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/sexton/sexton/catacomb"
)

// A Process is a running command. Killing the worker kills the command outright,
// and a command that exits with an error fails the worker.
type Process struct {
	catacomb.Catacomb
	cmd *exec.Cmd
	log string
}

// Start starts cmd, with its output in the file at log. On Linux it dies with this
// program, even in a crash.
func Start(ctx context.Context, name string, cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out

	p := &Process{cmd: cmd, log: log}
	started := make(chan struct{})
	err = catacomb.Invoke(ctx, catacomb.Plan{
		Name: name,
		Site: &p.Catacomb,
		Work: func(ctx context.Context) error { return p.run(ctx, started) },
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-started:
	case <-p.Dead():
	}
	if cmd.Process == nil {
		return nil, cmp.Or(p.Wait(), ctx.Err())
	}
	return p, nil
}

func (p *Process) run(ctx context.Context, started chan<- struct{}) error {
	// The kernel ties the child to the thread that started it, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return err
	}
	close(started)

	stop := context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })
	defer stop()
	if err := p.cmd.Wait(); err != nil && ctx.Err() == nil {
		log := p.Log()
		return fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-4000):])
	}
	return nil
}

// Log returns the command's output so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// Signal sends sig to the command.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }
