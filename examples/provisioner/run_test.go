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
	r := newRig(t)
	r.write(sleepers(2, 1, 1))
	p := r.run()
	p.says(up, 4)
	kept, changed := r.await("sleep 600", 2), r.await("sleep 602", 1)

	r.write(strings.Replace(sleepers(3, 0, 1), "602", "609", 1))
	assert.Subset(t, r.await("sleep 600", 3), kept)
	r.await("sleep 601", 0)
	r.await("sleep 609", 1, changed...)
	assert.Empty(t, r.pids("sleep 602"), "the old command stops before the new one starts")

	r.write("machines: []")
	r.await("", 0)
	r.until("the disks to go", func() bool { return len(r.entries("*")) == 0 })
	p.signal(syscall.SIGINT).exits(0)
}

func TestRunReplacesAMachineThatDies(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(1, 1))
	p := r.run()
	p.says(up, 2)
	victim, other := r.await("sleep 600", 1), r.await("sleep 601", 1)
	require.NoError(t, syscall.Kill(victim[0], syscall.SIGKILL))
	r.await("sleep 600", 1, victim...)
	p.says("signal 9", 1)
	assert.Equal(t, other, r.pids("sleep 601"))
	assert.Len(t, r.entries("*"), 2)
}

func TestMachinesOutliveRunAndAreAdopted(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(2))
	p := r.run()
	p.says(up, 2)
	before := r.await("sleep", 2)
	p.signal(syscall.SIGTERM).exits(0)
	assert.Equal(t, before, r.converge(2))

	r.write(sleepers(0, 1)) // edited while no provisioner runs
	assert.Equal(t, r.converge(1), r.pids("sleep 601"))
	r.destroy()
	r.destroy()
}

func TestBadFleetChangesNothing(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(2))
	p := r.run()
	p.says(up, 2)
	before := r.await("sleep", 2)

	r.write("machines:\n  - name: g0\n    cuont: 0\n")
	p.says("line 3: unknown key", 1)
	assert.Equal(t, before, r.pids(""))

	// The last good fleet is still kept up, even with no file at all.
	require.NoError(t, os.Remove(r.fleet))
	require.NoError(t, syscall.Kill(before[0], syscall.SIGKILL))
	p.says(up, 3)
	assert.Contains(t, r.await("sleep", 2, before[0]), before[1])

	r.write(sleepers(3))
	before = r.await("sleep", 3)
	p.signal(syscall.SIGTERM).exits(0)

	r.write("")
	assert.Contains(t, r.run().exits(1), "line 1: the file is empty")
	assert.Contains(t, r.run("-once").exits(1), "line 1: the file is empty")
	assert.Equal(t, before, r.pids(""))
}

func TestOnceFailsForMachinesThatDoNotComeUp(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(1) + `
  - {name: quitter, command: [sh, -c, "echo port taken >&2; exit 3"]}
  - {name: absent, command: [no-such-program]}`)
	_, out, _ := strings.Cut(r.run("-once").exits(1), "\nprovisioner: ")
	assert.Regexp(t, `quitter-0.*status 3.*port taken`, out)
	assert.Regexp(t, `absent-0.*no-such-program.*not found`, out)
	assert.Len(t, r.pids("sleep"), 1)
	assert.Len(t, r.entries("*"), 3, "failed attempts do not pile up")
	r.destroy()
}

func TestCommandRunsOnItsDiskWithItsArguments(t *testing.T) {
	r := newRig(t)
	text := "#!/bin/sh\nprintf '<%s>' \"$@\"; : >here; exec sleep 600" + r.mark + "\n"
	syscall.ForkLock.RLock() // or another test's child could hold the script open for writing
	err := os.WriteFile(filepath.Join(r.dir, "my server"), []byte(text), 0o700)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)
	r.write(`machines: [{name: a, command: [./my server, "a b", "", "$HOME", "*", -n, 1.10]}]`)
	r.converge(1)
	require.Len(t, r.entries("*/disk.*/here"), 1)
	console, err := os.ReadFile(r.entries("*/disk.*/console.log")[0])
	require.NoError(t, err)
	assert.Equal(t, "<a b><><$HOME><*><-n><1.10>", string(console))
}

func TestListenShowsAnOutage(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(1))
	p := r.run("-listen", "127.0.0.1:0")
	p.says(up, 1)
	p.says("url=", 1)
	before := r.await("sleep", 1)
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(p.output())
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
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

	outage := filepath.Join(r.state, state.OutageFile)
	require.NoError(t, os.WriteFile(outage, nil, 0o600))
	r.until("the backoff to show", func() bool {
		return regexp.MustCompile(`provider \[backing off\].*outage`).MatchString(get("?format=text"))
	})
	get("healthz")

	require.NoError(t, os.Remove(outage))
	p.says(up, 2)
	assert.Equal(t, before, r.pids(""))

	address := strings.Trim(strings.TrimPrefix(url, "http:"), "/")
	assert.Contains(t, r.start("run", "-fleet", r.fleet, "-state", "other", "-listen", address).exits(1), "in use")
	assert.NoDirExists(t, filepath.Join(r.dir, "other"))
	p.signal(syscall.SIGTERM).exits(0)
}

func TestInterruptedOnceDoesNotClaimSuccess(t *testing.T) {
	r := newRig(t)
	r.write(sleepers(1))
	require.NoError(t, os.Mkdir(r.state, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(r.state, state.OutageFile), nil, 0o600))
	p := r.run("-once")
	p.says("provider outage", 1)
	assert.Contains(t, p.signal(syscall.SIGINT).exits(1), "interrupted")
}

func TestDestroyWaitsOutAnOutageThatBeginsHalfway(t *testing.T) {
	r := newRig(t)
	r.write(script("trap ': >../../../outage; exit' TERM; sleep 600.MARK & wait"))
	r.converge(1)
	p := r.start("destroy", "-state", r.state)
	p.says("provider/health: provider outage", 1)
	require.NoError(t, os.Remove(filepath.Join(r.state, state.OutageFile)))
	p.exits(0)
	assert.NoDirExists(t, filepath.Join(r.state, state.MachinesFolder))
}

func TestCheckOfASilentPipeCanBeInterrupted(t *testing.T) {
	r := newRig(t)
	require.NoError(t, syscall.Mkfifo(r.fleet, 0o600))
	p := r.start("check", "-fleet", r.fleet)
	r.until("the pipe to have a reader", func() bool {
		pipe, err := os.OpenFile(r.fleet, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			r.Cleanup(func() { pipe.Close() })
		}
		return err == nil
	})
	p.signal(syscall.SIGTERM).exits(-1)
}

func TestCheckAndUsage(t *testing.T) {
	r := newRig(t)
	r.write("machines: [{name: web, command: [sleep, 5]}]")
	assert.Equal(t, "machines: # 1 in all\n  - name: \"web\"\n    count: 1\n    command: [\"sleep\", \"5\"]\n",
		r.start("check", "-fleet", r.fleet).exits(0))
	assert.Contains(t, r.start("check", "-fleet", "missing.yaml").exits(1), "missing.yaml: no such file")
	assert.Contains(t, r.start("run", "-h").exits(0), "Usage")
	assert.Contains(t, r.start("run", "-fleet", r.fleet).exits(2), "run needs -state")
	assert.Contains(t, r.start("destroy", "-state", "a", "b").exits(2), `unexpected argument "b"`)
	assert.Contains(t, r.start("rnu").exits(2), `unknown command "rnu"`)
}
