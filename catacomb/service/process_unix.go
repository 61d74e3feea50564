//go:build unix

package service

import (
	"errors"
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

func (p *process) groupExists() bool { return p.signalGroup(0) == nil }
