package process

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Lookup returns the process with that pid, or errNoProcess.
func Lookup(pid int) (Info, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return Info{}, err
	}
	if len(rows) == 0 {
		return Info{}, errNoProcess
	}
	return fromKernel(&rows[0]), nil
}

// All returns every process that this one may see.
func All() ([]Info, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	all := make([]Info, len(rows))
	for i := range rows {
		all[i] = fromKernel(&rows[i])
		environment, _ := unix.SysctlRaw("kern.procargs2", all[i].PID) // another user's is private
		all[i].Tag = tagIn(environment)
	}
	return all, nil
}

func fromKernel(row *unix.KinfoProc) Info {
	const zombie = 5 // SZOMB in <sys/proc.h>
	pid := int(row.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return Info{
		ID:      ID{pid, strconv.FormatInt(row.Proc.P_starttime.Nano(), 10)},
		Parent:  int(row.Eproc.Ppid),
		Session: session,
		Zombie:  row.Proc.P_stat == zombie,
	}
}

// usesDir is always false: macOS shows a process's files only through libproc.
func usesDir(int, string) bool { return false }
