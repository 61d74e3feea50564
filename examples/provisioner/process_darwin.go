package main

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// lookup returns the process with that pid, or errNoProcess.
func lookup(pid int) (process, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return process{}, err
	}
	if len(rows) == 0 {
		return process{}, errNoProcess
	}
	return fromKernel(&rows[0]), nil
}

// processes returns every process that this one may see.
func processes() ([]process, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	all := make([]process, len(rows))
	for i := range rows {
		all[i] = fromKernel(&rows[i])
		environment, _ := unix.SysctlRaw("kern.procargs2", all[i].pid) // another user's is private
		all[i].tag = tagIn(environment)
	}
	return all, nil
}

func fromKernel(row *unix.KinfoProc) process {
	const zombie = 5 // SZOMB in <sys/proc.h>
	pid := int(row.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return process{
		processID: processID{pid, strconv.FormatInt(row.Proc.P_starttime.Nano(), 10)},
		parent:    int(row.Eproc.Ppid),
		session:   session,
		zombie:    row.Proc.P_stat == zombie,
	}
}

// holds is always false: macOS shows a process's files only through libproc.
func holds(int, string) bool { return false }
