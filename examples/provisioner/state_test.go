//go:build linux || darwin

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/examples/provisioner/internal/state"
)

func TestSecondProvisionerIsRefused(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1))
	h.run().awaitOutput(up, 1)
	before := h.await("sleep", 1)
	require.NoError(t, os.Remove(filepath.Join(h.state, state.LedgerFile)))
	assert.Contains(t, h.run("-once").awaitExit(1), "in use by another provisioner")
	assert.Contains(t, h.start("destroy", "-state", "./state/").awaitExit(1), "in use by another provisioner")
	assert.Equal(t, before, h.pids(""))
}

func TestStateFolderCanBeSpelledAnyWayOrMoved(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(2))
	before := h.converge(2)
	require.NoError(t, os.Mkdir(filepath.Join(h.dir, "a b"), 0o700))
	require.NoError(t, os.Symlink(h.state, filepath.Join(h.dir, "a b", "link")))
	h.state = "a b/link/../state/."
	h.run("-once").awaitExit(0)
	assert.Equal(t, before, h.pids(""))

	h.state = filepath.Join(h.dir, "a b", "moved")
	require.NoError(t, os.Rename(filepath.Join(h.dir, "state"), h.state))
	assert.Equal(t, before, h.converge(2))
	h.destroy()
}

func TestLostLedger(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(2, 1))
	h.converge(3)
	kept, file := h.pids("sleep 600"), filepath.Join(h.state, state.LedgerFile)

	require.NoError(t, os.WriteFile(file, []byte("damaged"), 0o600))
	assert.Contains(t, h.run("-once").awaitExit(1), "without that file")
	assert.Len(t, h.pids(""), 3)

	require.NoError(t, os.Remove(file))
	h.write(sleepers(2))
	assert.Equal(t, kept, h.converge(2))

	require.NoError(t, os.Remove(file))
	h.destroy()
}

func TestLostMachinesFolder(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1))
	before := h.converge(1)
	require.NoError(t, os.RemoveAll(filepath.Join(h.state, state.MachinesFolder)))
	assert.NotEqual(t, before, h.converge(1))
}

func TestDestroyTouchesOnlyItsOwnFiles(t *testing.T) {
	h := newHarness(t)
	assert.Contains(t, h.start("destroy", "-state", h.state).awaitExit(0), "nothing to destroy")
	assert.NoDirExists(t, h.state)

	h.write(sleepers(1))
	assert.Contains(t, h.start("destroy", "-state", h.dir).awaitExit(1), "is not a state folder")
	assert.Contains(t, h.start("destroy", "-state", h.fleet).awaitExit(1), "not a directory")

	h.state = h.dir
	h.converge(1)
	h.start("destroy", "-state", ".").awaitExit(0)
	left, err := filepath.Glob(filepath.Join(h.dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{h.fleet}, left)
}

func TestLaterLayoutIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "machines.v2"), 0o700))
	_, err := state.Open(dir, true)
	require.ErrorContains(t, err, "later release")
	assert.NoFileExists(t, filepath.Join(dir, state.LedgerFile))
}

// These names are in users' state folders, so no release may change them.
func TestVersion1LayoutIsAdopted(t *testing.T) {
	h := newHarness(t)
	owner := filepath.Join(h.state, "machines.v1", "web-0@a7836a11f4fb53a9-abcdefghijklmnop")
	disk := filepath.Join(owner, "disk.d5e7f23bfe100db1010ad6d96b36b0bf")
	require.NoError(t, os.MkdirAll(disk, 0o700))
	id := h.startSession("exec sleep 600.MARK")
	record := filepath.Join(owner, "process.e546f0ff2db632e1715a33df3df7ec5b."+id.String())
	require.NoError(t, os.WriteFile(record, nil, 0o600))
	format := map[string]string{"linux": `^\d+\.\d+-[0-9a-f-]{36}$`, "darwin": `^\d+\.\d{19}$`}[runtime.GOOS]
	assert.Regexp(t, format, id.String())

	h.write(`machines: [{name: web, command: [sleep, "3600"]}]`)
	h.Cleanup(func() { h.start("destroy", "-state", h.state).awaitExit(0) }) // that command has no marker
	h.run("-once").awaitExit(0)
	assert.Equal(t, []string{disk, record}, h.entries("*/*"))
	assert.FileExists(t, filepath.Join(h.state, "provisioner.db"))
}
