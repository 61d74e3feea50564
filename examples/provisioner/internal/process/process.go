//go:build linux || darwin

// Package process starts processes that outlive this one, and stops them with all
// that they started. It never signals an unrelated process that has reused a pid.
package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// tagVariable is set to a machine's owner in the environment of its command.
const tagVariable = "PROVISIONER_MACHINE"

// An ID identifies a process by its pid and start time, since pids are reused.
type ID struct {
	PID       int
	StartTime string
}

func (id ID) String() string { return fmt.Sprintf("%d.%s", id.PID, id.StartTime) }

// ParseID parses the result of ID.String. Bad input gives the zero ID, which matches nothing.
func ParseID(s string) ID {
	pid, startTime, _ := strings.Cut(s, ".")
	n, err := strconv.Atoi(pid)
	if err != nil || n <= 0 {
		return ID{}
	}
	return ID{n, startTime}
}

// An Info is a row of the system's process table.
type Info struct {
	ID
	Parent, Session int
	Zombie          bool
	Tag             string // the value of tagVariable; Lookup leaves it empty
}

var errNoProcess = errors.New("no such process")

// launchScript waits until its input closes, and execs the command only if the
// record file that the input named exists by then. So whenever the provisioner is
// killed, no command runs unrecorded.
const launchScript = `read -r provisioner_record; read -r provisioner_eof
[ -e "$provisioner_record" ] && exec "$@" </dev/null`

// Spawn starts a command in a session of its own, in dir, and records it as an
// empty file whose path is record followed by its ID.
func Spawn(argv []string, tag, dir string, output *os.File, record string) (ID, error) {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return ID{}, err
	}
	if !strings.Contains(argv[0], "/") {
		program = argv[0] // as it should appear in ps
	} else if program, err = filepath.Abs(program); err != nil {
		return ID{}, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return ID{}, err
	}
	defer r.Close()
	defer w.Close()

	cmd := exec.Command("/bin/sh", append([]string{"-c", launchScript, "sh", program}, argv[1:]...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), tagVariable+"="+tag)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return ID{}, err
	}
	p, err := Lookup(cmd.Process.Pid)
	if err == nil {
		_, err = fmt.Fprintln(w, record+p.String())
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, record+p.String()), nil, 0o600)
	}
	if err != nil {
		w.Close()
		return ID{}, errors.Join(err, cmd.Wait())
	}
	// No goroutine waits for it, since it is to outlive this program: see reap.
	return p.ID, cmd.Process.Release()
}

// Ended returns how the process ended, or "" if it is running.
func (id ID) Ended() (string, error) {
	p, err := Lookup(id.PID)
	switch {
	case errors.Is(err, errNoProcess), err == nil && p.ID != id:
		return "exited", nil
	case err == nil && p.Zombie:
		return p.reap(), nil
	}
	return "", err
}

// reap collects a zombie and says how it ended, if it is this program's child.
func (p Info) reap() string {
	var status syscall.WaitStatus
	if pid, _ := syscall.Wait4(p.PID, &status, syscall.WNOHANG, nil); pid != p.PID {
		return "exited"
	}
	if status.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%v)", status.Signal(), status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

// Signal sends sig to the process, unless it has ended or its pid has been reused.
func (id ID) Signal(sig syscall.Signal) error {
	handle, err := os.FindProcess(id.PID) // on Linux a pidfd, so pid reuse cannot race with the check below
	if err != nil {
		return err
	}
	defer handle.Release() //nolint:errcheck // it cannot fail on Unix
	if how, err := id.Ended(); how != "" || err != nil {
		return err
	}
	if err := handle.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal process %d: %w", id.PID, err)
	}
	return nil
}

// tagIn finds the tag in a block of variables that each end with a NUL.
func tagIn(environment []byte) string {
	_, rest, _ := strings.Cut("\x00"+string(environment), "\x00"+tagVariable+"=")
	tag, _, _ := strings.Cut(rest, "\x00")
	return strings.Clone(tag)
}
