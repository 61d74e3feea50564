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

// startSession starts a script in a session of its own. It is reaped when the test ends.
func (h *harness) startSession(text string) process.ID {
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(text, ".MARK", h.marker))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(h, cmd.Start())
	h.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p, err := process.Lookup(cmd.Process.Pid)
	require.NoError(h, err)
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
	h := newHarness(t)
	text, sleeps := "machines:\n", make(map[string]string)
	for name, script := range scripts {
		sleeps[name] = fmt.Sprint("sleep 60", len(sleeps))
		text += fmt.Sprintf("- {name: %s, command: [sh, -c, %q]}\n", name, strings.ReplaceAll(script, "SLEEP", sleeps[name]+".MARK"))
	}
	h.write(text)
	h.run("-once").awaitExit(0)
	h.await("sleep", strings.Count(text, ".MARK"))
	h.start("destroy", "-state", h.state).awaitExit(0)
	for name, sleep := range sleeps {
		assert.Empty(t, h.pids(sleep), name)
	}
	assert.Empty(t, h.pids(""))
	assert.NoDirExists(t, filepath.Join(h.state, state.MachinesFolder))
}

func TestOrphansOfADeadCommandAreEnded(t *testing.T) {
	h := newHarness(t)
	child := "env -i sleep 601.MARK"
	if runtime.GOOS != "linux" {
		child = "sleep 601.MARK"
	}
	h.write(script(child + " & exec sleep 600.MARK"))
	h.run("-once").awaitExit(0)
	leader, orphan := h.await("sleep 600", 1), h.await("sleep 601", 1)
	require.NoError(t, syscall.Kill(leader[0], syscall.SIGKILL))
	h.await("sleep 600", 0)
	h.run("-once").awaitExit(0)
	assert.NotContains(t, h.pids(""), orphan[0])
}

func TestCommandGetsSIGTERMFirst(t *testing.T) {
	h := newHarness(t)
	h.write(script("trap ': >../../../../farewell; exit' TERM; sleep 600.MARK & wait"))
	h.converge(1)
	h.destroy()
	assert.FileExists(t, filepath.Join(h.dir, "farewell"))
}

func TestDeleteThatKeepsTimingOutStillEscalates(t *testing.T) {
	h := newHarness(t)
	id := h.startSession("trap '' TERM; exec sleep 600.MARK")
	h.await("sleep", 1)
	require.NoError(t, os.MkdirAll(filepath.Join(h.state, state.MachinesFolder), 0o700))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p, start := &cloud.Provider{StateDir: h.state}, time.Now()
	h.until("the delete to finish", func() bool {
		return p.DeleteProcess(ctx, ledger.Resource{Owner: h.marker, Token: "token", ID: id.String()}) == nil
	})
	assert.GreaterOrEqual(t, time.Since(start), process.TermGrace)
	assert.Empty(t, h.pids(""))
}

func TestReusedPidIsNeitherAdoptedNorSignalled(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1))
	old := h.converge(1)
	require.NoError(t, syscall.Kill(old[0], syscall.SIGKILL))
	h.await("sleep", 0)

	// Edit the record so that an unrelated process seems to have reused the machine's pid.
	unrelated := h.startSession("exec sleep 609.MARK")
	record := h.entries("*/process.*")[0]
	parts := strings.Split(filepath.Base(record), ".")
	reused := process.ID{PID: unrelated.PID, StartTime: parts[3]}
	require.NoError(t, os.Rename(record, filepath.Join(filepath.Dir(record), "process."+parts[1]+"."+reused.String())))
	require.NoError(t, os.Remove(filepath.Join(h.state, state.LedgerFile)))

	h.run("-once").awaitExit(0)
	h.await("sleep 600", 1)
	h.start("destroy", "-state", h.state).awaitExit(0)
	require.NoError(t, reused.Signal(syscall.SIGKILL))
	assert.Equal(t, []int{unrelated.PID}, h.await("sleep", 1))
}

func TestZombieCountsAsGone(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(2))
	// Machines made in this process are its children, and it does not reap them.
	require.NoError(t, run(catacombtest.Context(t), h.fleet, h.state, "", true))
	children := h.await("sleep", 2)
	require.NoError(t, syscall.Kill(children[0], syscall.SIGKILL))
	h.await("sleep", 1)
	assert.Contains(t, h.converge(2), children[1])
	h.destroy()
	for _, pid := range children {
		p, err := process.Lookup(pid)
		require.NoError(t, err)
		require.True(t, p.Zombie)
		how, err := p.Ended()
		require.NoError(t, err)
		assert.Contains(t, how, "signal")
	}
}
