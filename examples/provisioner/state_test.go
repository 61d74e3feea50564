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
	r := newRig(t)
	r.write(sleepers(1))
	r.run().says(up, 1)
	before := r.await("sleep", 1)
	require.NoError(t, os.Remove(filepath.Join(r.state, state.LedgerFile)))
	assert.Contains(t, r.run("-once").exits(1), "in use by another provisioner")
	assert.Contains(t, r.start("destroy", "-state", "./state/").exits(1), "in use by another provisioner")
	assert.Equal(t, before, r.pids(""))
}

func TestStateFolderCanBeSpelledAnyWayOrMoved(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(2))
	before := r.converge(2)
	require.NoError(t, os.Mkdir(filepath.Join(r.dir, "a b"), 0o700))
	require.NoError(t, os.Symlink(r.state, filepath.Join(r.dir, "a b", "link")))
	r.state = "a b/link/../state/."
	r.run("-once").exits(0)
	assert.Equal(t, before, r.pids(""))

	r.state = filepath.Join(r.dir, "a b", "moved")
	require.NoError(t, os.Rename(filepath.Join(r.dir, "state"), r.state))
	assert.Equal(t, before, r.converge(2))
	r.destroy()
}

func TestLostLedger(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(2, 1))
	r.converge(3)
	kept, file := r.pids("sleep 600"), filepath.Join(r.state, state.LedgerFile)

	require.NoError(t, os.WriteFile(file, []byte("damaged"), 0o600))
	assert.Contains(t, r.run("-once").exits(1), "without that file")
	assert.Len(t, r.pids(""), 3)

	require.NoError(t, os.Remove(file))
	r.write(sleepers(2))
	assert.Equal(t, kept, r.converge(2))

	require.NoError(t, os.Remove(file))
	r.destroy()
}

func TestLostMachinesFolder(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(1))
	before := r.converge(1)
	require.NoError(t, os.RemoveAll(filepath.Join(r.state, state.MachinesFolder)))
	assert.NotEqual(t, before, r.converge(1))
}

func TestDestroyTouchesOnlyItsOwnFiles(t *testing.T) {
	r := newRig(t)
	assert.Contains(t, r.start("destroy", "-state", r.state).exits(0), "nothing to destroy")
	assert.NoDirExists(t, r.state)

	r.write(sleepers(1))
	assert.Contains(t, r.start("destroy", "-state", r.dir).exits(1), "is not a state folder")
	assert.Contains(t, r.start("destroy", "-state", r.fleet).exits(1), "not a directory")

	r.state = r.dir
	r.converge(1)
	r.start("destroy", "-state", ".").exits(0)
	left, err := filepath.Glob(filepath.Join(r.dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{r.fleet}, left)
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
	r := newRig(t)
	owner := filepath.Join(r.state, "machines.v1", "web-0@a7836a11f4fb53a9-abcdefghijklmnop")
	disk := filepath.Join(owner, "disk.d5e7f23bfe100db1010ad6d96b36b0bf")
	require.NoError(t, os.MkdirAll(disk, 0o700))
	id := r.bystander("exec sleep 600.MARK")
	record := filepath.Join(owner, "process.e546f0ff2db632e1715a33df3df7ec5b."+id.String())
	require.NoError(t, os.WriteFile(record, nil, 0o600))
	format := map[string]string{"linux": `^\d+\.\d+-[0-9a-f-]{36}$`, "darwin": `^\d+\.\d{19}$`}[runtime.GOOS]
	assert.Regexp(t, format, id.String())

	r.write(`machines: [{name: web, command: [sleep, "3600"]}]`)
	r.Cleanup(func() { r.start("destroy", "-state", r.state).exits(0) }) // that command has no mark
	r.run("-once").exits(0)
	assert.Equal(t, []string{disk, record}, r.entries("*/*"))
	assert.FileExists(t, filepath.Join(r.state, "provisioner.db"))
}
