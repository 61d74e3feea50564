package controlplane

import (
	"os/exec"
	"syscall"
)

// dieWithParent also gives cmd a process group of its own, so that Ctrl-C reaches
// only the parent, which stops things in order.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
