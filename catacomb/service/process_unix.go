//go:build unix

package service

import (
	"errors"
	"os"
	"syscall"
)

// configure gives the process a group of its own.
func (p *process) configure() error {
	var attr syscall.SysProcAttr
	if p.Cmd.SysProcAttr != nil {
		attr = *p.Cmd.SysProcAttr // it may be shared with other commands
	}
	if attr.Pgid != 0 {
		return errors.New("Process.Cmd.SysProcAttr.Pgid is set, but the process needs a group of its own")
	}
	attr.Setpgid = !attr.Setsid // a new session is a new group
	dieWithParent(&attr)
	p.Cmd.SysProcAttr = &attr
	return nil
}

func (p *process) signalGroup(s syscall.Signal) error { return syscall.Kill(-p.Cmd.Process.Pid, s) }

func (p *process) terminate() {
	if p.signalGroup(syscall.SIGTERM) != nil {
		_ = p.Cmd.Process.Signal(syscall.SIGTERM) // it may have left its group
	}
}

func (p *process) kill() {
	_ = p.signalGroup(syscall.SIGKILL)
	_ = p.Cmd.Process.Kill()
}

// groupExists is called once Cmd.Wait has collected the process. It collects those of the
// group that have exited and were left to this program, as orphans are to the first process
// of a container. They would count as alive for ever.
func (p *process) groupExists() bool {
	for {
		if pid, _ := syscall.Wait4(-p.Cmd.Process.Pid, nil, syscall.WNOHANG, nil); pid <= 0 {
			return p.signalGroup(0) == nil
		}
	}
}

// isGone reports whether Cmd.Wait has collected the process, though it may not have returned.
func (p *process) isGone() bool {
	return errors.Is(p.Cmd.Process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// failedInStopping reports whether the exit was neither a success nor our own signal's doing.
func (p *process) failedInStopping() bool {
	if p.Cmd.ProcessState == nil {
		return true
	}
	status := p.Cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return status.Signal() != syscall.SIGTERM && status.Signal() != syscall.SIGKILL
	}
	return status.ExitStatus() != 0 && status.ExitStatus() != 128+int(syscall.SIGTERM) // as a shell or a JVM exits
}
