//go:build linux || darwin

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/provisioner/internal/cloud"
	"github.com/sexton/sexton/examples/provisioner/internal/process"
	"github.com/sexton/sexton/examples/provisioner/internal/state"
	"github.com/sexton/sexton/retry/ledger"
)

// bystander starts a script in a session of its own. It is reaped when the test ends.
func (r *rig) bystander(text string) process.ID {
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(text, ".MARK", r.mark))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p, err := process.Lookup(cmd.Process.Pid)
	require.NoError(r, err)
	return p.ID
}

func TestDestroyEndsAllThatACommandStarted(t *testing.T) {
	scripts := map[string]string{
		"children":            "SLEEP & (SLEEP &); wait",
		"cleared-environment": "cd /; exec env -i sh -c '(SLEEP &); exec SLEEP' >/dev/null 2>&1",
		"SIGTERM-ignored":     "trap '' TERM; exec SLEEP",
		"stubborn-child":      "(trap '' TERM; cd /; exec env -i SLEEP >/dev/null 2>&1) & wait",
		"stopped":             "SLEEP & kill -STOP $$",
		"read-only-folder":    "mkdir -p a/b; chmod 500 a; exec SLEEP",
	}
	if runtime.GOOS == "linux" {
		scripts["daemon"] = "(setsid SLEEP &); env -i setsid SLEEP & wait"
	}
	r := newRig(t)
	text, sleeps := "machines:\n", make(map[string]string)
	for name, script := range scripts {
		sleeps[name] = fmt.Sprint("sleep 60", len(sleeps))
		text += fmt.Sprintf("- {name: %s, command: [sh, -c, %q]}\n", name, strings.ReplaceAll(script, "SLEEP", sleeps[name]+".MARK"))
	}
	r.write(text)
	r.run("-once").exits(0)
	r.await("sleep", strings.Count(text, ".MARK"))
	r.start("destroy", "-state", r.state).exits(0)
	for name, sleep := range sleeps {
		assert.Empty(t, r.pids(sleep), name)
	}
	assert.Empty(t, r.pids(""))
	assert.NoDirExists(t, filepath.Join(r.state, state.MachinesFolder))
}

func TestOrphansOfADeadCommandAreEnded(t *testing.T) {
	r := newRig(t)
	child := "env -i sleep 601.MARK"
	if runtime.GOOS != "linux" {
		child = "sleep 601.MARK"
	}
	r.write(script(child + " & exec sleep 600.MARK"))
	r.run("-once").exits(0)
	leader, orphan := r.await("sleep 600", 1), r.await("sleep 601", 1)
	require.NoError(t, syscall.Kill(leader[0], syscall.SIGKILL))
	r.await("sleep 600", 0)
	r.run("-once").exits(0)
	assert.NotContains(t, r.pids(""), orphan[0])
}

func TestCommandGetsSIGTERMFirst(t *testing.T) {
	r := newRig(t)
	r.write(script("trap ': >../../../../farewell; exit' TERM; sleep 600.MARK & wait"))
	r.converge(1)
	r.destroy()
	assert.FileExists(t, filepath.Join(r.dir, "farewell"))
}

func TestDeleteThatKeepsTimingOutStillEscalates(t *testing.T) {
	r := newRig(t)
	id := r.bystander("trap '' TERM; exec sleep 600.MARK")
	r.await("sleep", 1)
	require.NoError(t, os.MkdirAll(filepath.Join(r.state, state.MachinesFolder), 0o700))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p, start := &cloud.Provider{StateDir: r.state}, time.Now()
	r.until("the delete to finish", func() bool {
		return p.DeleteProcess(ctx, ledger.Resource{Owner: r.mark, Token: "token", ID: id.String()}) == nil
	})
	assert.GreaterOrEqual(t, time.Since(start), process.TermGrace)
	assert.Empty(t, r.pids(""))
}

func TestReusedPidIsNeitherAdoptedNorSignalled(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(1))
	old := r.converge(1)
	require.NoError(t, syscall.Kill(old[0], syscall.SIGKILL))
	r.await("sleep", 0)

	// To the record, it is as if the stranger had been given the machine's pid.
	stranger := r.bystander("exec sleep 609.MARK")
	record := r.entries("*/process.*")[0]
	parts := strings.Split(filepath.Base(record), ".")
	reused := process.ID{PID: stranger.PID, Birth: parts[3]}
	require.NoError(t, os.Rename(record, filepath.Join(filepath.Dir(record), "process."+parts[1]+"."+reused.String())))
	require.NoError(t, os.Remove(filepath.Join(r.state, state.LedgerFile)))

	r.run("-once").exits(0)
	r.await("sleep 600", 1)
	r.start("destroy", "-state", r.state).exits(0)
	require.NoError(t, reused.Signal(syscall.SIGKILL))
	assert.Equal(t, []int{stranger.PID}, r.await("sleep", 1))
}

func TestZombieCountsAsGone(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(2))
	// Machines made in this process are its children, and it does not reap them.
	require.NoError(t, run(catacombtest.Context(t), r.fleet, r.state, "", true))
	children := r.await("sleep", 2)
	require.NoError(t, syscall.Kill(children[0], syscall.SIGKILL))
	r.await("sleep", 1)
	assert.Contains(t, r.converge(2), children[1])
	r.destroy()
	for _, pid := range children {
		p, err := process.Lookup(pid)
		require.NoError(t, err)
		require.True(t, p.Zombie)
		how, err := p.Ended()
		require.NoError(t, err)
		assert.Contains(t, how, "signal")
	}
}
