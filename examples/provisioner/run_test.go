//go:build linux || darwin

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/examples/provisioner/internal/state"
)

const up = "machine is up"

func TestRunChangesOnlyWhatChanged(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(2, 1, 1))
	p := h.run()
	p.awaitOutput(up, 4)
	kept, changed := h.await("sleep 600", 2), h.await("sleep 602", 1)

	h.write(strings.Replace(sleepers(3, 0, 1), "602", "609", 1))
	assert.Subset(t, h.await("sleep 600", 3), kept)
	h.await("sleep 601", 0)
	h.await("sleep 609", 1, changed...)
	assert.Empty(t, h.pids("sleep 602"), "the old command stops before the new one starts")

	h.write("machines: []")
	h.await("", 0)
	h.until("the disks to go", func() bool { return len(h.entries("*")) == 0 })
	p.signal(syscall.SIGINT).awaitExit(0)
}

func TestRunReplacesAMachineThatDies(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1, 1))
	p := h.run()
	p.awaitOutput(up, 2)
	victim, other := h.await("sleep 600", 1), h.await("sleep 601", 1)
	require.NoError(t, syscall.Kill(victim[0], syscall.SIGKILL))
	h.await("sleep 600", 1, victim...)
	p.awaitOutput("signal 9", 1)
	assert.Equal(t, other, h.pids("sleep 601"))
	assert.Len(t, h.entries("*"), 2)
}

func TestMachinesOutliveRunAndAreAdopted(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(2))
	p := h.run()
	p.awaitOutput(up, 2)
	before := h.await("sleep", 2)
	p.signal(syscall.SIGTERM).awaitExit(0)
	assert.Equal(t, before, h.converge(2))

	h.write(sleepers(0, 1)) // edited while no provisioner runs
	assert.Equal(t, h.converge(1), h.pids("sleep 601"))
	h.destroy()
	h.destroy()
}

func TestBadFleetChangesNothing(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(2))
	p := h.run()
	p.awaitOutput(up, 2)
	before := h.await("sleep", 2)

	h.write("machines:\n  - name: g0\n    cuont: 0\n")
	p.awaitOutput("line 3: unknown key", 1)
	assert.Equal(t, before, h.pids(""))

	// The last good fleet is still kept up, even with no file at all.
	require.NoError(t, os.Remove(h.fleet))
	require.NoError(t, syscall.Kill(before[0], syscall.SIGKILL))
	p.awaitOutput(up, 3)
	assert.Contains(t, h.await("sleep", 2, before[0]), before[1])

	h.write(sleepers(3))
	before = h.await("sleep", 3)
	p.signal(syscall.SIGTERM).awaitExit(0)

	h.write("")
	assert.Contains(t, h.run().awaitExit(1), "line 1: the file is empty")
	assert.Contains(t, h.run("-once").awaitExit(1), "line 1: the file is empty")
	assert.Equal(t, before, h.pids(""))
}

func TestOnceFailsForMachinesThatDoNotComeUp(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1) + `
  - {name: quitter, command: [sh, -c, "echo port taken >&2; exit 3"]}
  - {name: absent, command: [no-such-program]}`)
	_, out, _ := strings.Cut(h.run("-once").awaitExit(1), "\nprovisioner: ")
	assert.Regexp(t, `quitter-0.*status 3.*port taken`, out)
	assert.Regexp(t, `absent-0.*no-such-program.*not found`, out)
	assert.Len(t, h.pids("sleep"), 1)
	assert.Len(t, h.entries("*"), 3, "failed attempts do not pile up")
	h.destroy()
}

func TestCommandRunsOnItsDiskWithItsArguments(t *testing.T) {
	h := newHarness(t)
	text := "#!/bin/sh\nprintf '<%s>' \"$@\"; : >here; exec sleep 600" + h.marker + "\n"
	syscall.ForkLock.RLock() // or another test's child could hold the script open for writing
	err := os.WriteFile(filepath.Join(h.dir, "my server"), []byte(text), 0o700)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)
	h.write(`machines: [{name: a, command: [./my server, "a b", "", "$HOME", "*", -n, 1.10]}]`)
	h.converge(1)
	require.Len(t, h.entries("*/disk.*/here"), 1)
	console, err := os.ReadFile(h.entries("*/disk.*/console.log")[0])
	require.NoError(t, err)
	assert.Equal(t, "<a b><><$HOME><*><-n><1.10>", string(console))
}

func TestListenShowsAnOutage(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1))
	p := h.run("-listen", "127.0.0.1:0")
	p.awaitOutput(up, 1)
	p.awaitOutput("url=", 1)
	before := h.await("sleep", 1)
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(p.output())
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: waitLimit}
	get := func(path string) string {
		response, err := client.Get(url + path)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
		return string(body)
	}
	assert.Contains(t, get(""), "g0-0")
	assert.Contains(t, get("readyz?format=text"), "g0-0", "every path but /healthz is the page")

	outage := filepath.Join(h.state, state.OutageFile)
	require.NoError(t, os.WriteFile(outage, nil, 0o600))
	h.until("the backoff to show", func() bool {
		return regexp.MustCompile(`provider \[backing off\].*outage`).MatchString(get("?format=text"))
	})
	get("healthz")

	require.NoError(t, os.Remove(outage))
	p.awaitOutput(up, 2)
	assert.Equal(t, before, h.pids(""))

	address := strings.Trim(strings.TrimPrefix(url, "http:"), "/")
	assert.Contains(t, h.start("run", "-fleet", h.fleet, "-state", "other", "-listen", address).awaitExit(1), "in use")
	assert.NoDirExists(t, filepath.Join(h.dir, "other"))
	p.signal(syscall.SIGTERM).awaitExit(0)
}

func TestInterruptedOnceDoesNotClaimSuccess(t *testing.T) {
	h := newHarness(t)
	h.write(sleepers(1))
	require.NoError(t, os.Mkdir(h.state, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(h.state, state.OutageFile), nil, 0o600))
	p := h.run("-once")
	p.awaitOutput("provider outage", 1)
	assert.Contains(t, p.signal(syscall.SIGINT).awaitExit(1), "interrupted")
}

func TestDestroyWaitsOutAnOutageThatBeginsHalfway(t *testing.T) {
	h := newHarness(t)
	h.write(script("trap ': >../../../outage; exit' TERM; sleep 600.MARK & wait"))
	h.converge(1)
	p := h.start("destroy", "-state", h.state)
	p.awaitOutput("provider/health: provider outage", 1)
	require.NoError(t, os.Remove(filepath.Join(h.state, state.OutageFile)))
	p.awaitExit(0)
	assert.NoDirExists(t, filepath.Join(h.state, state.MachinesFolder))
}

func TestCheckOfASilentPipeCanBeInterrupted(t *testing.T) {
	h := newHarness(t)
	require.NoError(t, syscall.Mkfifo(h.fleet, 0o600))
	p := h.start("check", "-fleet", h.fleet)
	h.until("the pipe to have a reader", func() bool {
		pipe, err := os.OpenFile(h.fleet, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			h.Cleanup(func() { pipe.Close() })
		}
		return err == nil
	})
	p.signal(syscall.SIGTERM).awaitExit(-1)
}

func TestCheckAndUsage(t *testing.T) {
	h := newHarness(t)
	h.write("machines: [{name: web, command: [sleep, 5]}]")
	assert.Equal(t, "machines: # 1 in all\n  - name: \"web\"\n    count: 1\n    command: [\"sleep\", \"5\"]\n",
		h.start("check", "-fleet", h.fleet).awaitExit(0))
	assert.Contains(t, h.start("check", "-fleet", "missing.yaml").awaitExit(1), "missing.yaml: no such file")
	assert.Contains(t, h.start("run", "-h").awaitExit(0), "Usage")
	assert.Contains(t, h.start("run", "-fleet", h.fleet).awaitExit(2), "run needs -state")
	assert.Contains(t, h.start("destroy", "-state", "a", "b").awaitExit(2), `unexpected argument "b"`)
	assert.Contains(t, h.start("rnu").awaitExit(2), `unknown command "rnu"`)
}
