//go:build linux || darwin

package main

import (
	"context"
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
	"github.com/sexton/sexton/retry/ledger"
)

// bystander starts a script in a session of its own. It is reaped when the test ends.
func (r *rig) bystander(text string) processID {
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(text, ".MARK", r.mark))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p, err := lookup(cmd.Process.Pid)
	require.NoError(r, err)
	return p.processID
}

func TestDestroyEndsAllThatACommandStarted(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		script    string
		sleepers  int
		linuxOnly bool
	}{
		"children":            {"sleep 600.MARK & (sleep 600.MARK &); wait", 2, false},
		"cleared environment": {"cd /; exec env -i sh -c '(sleep 600.MARK &); exec sleep 600.MARK' >/dev/null 2>&1", 2, false},
		"SIGTERM ignored":     {"trap '' TERM; exec sleep 600.MARK", 1, false},
		"stubborn child":      {"(trap '' TERM; cd /; exec env -i sleep 600.MARK >/dev/null 2>&1) & wait", 1, false},
		"daemon":              {"(setsid sleep 600.MARK &); env -i setsid sleep 600.MARK & wait", 2, true},
		"stopped":             {"sleep 600.MARK & kill -STOP $$", 1, false},
		"read-only folder":    {"mkdir -p a/b; chmod 500 a; exec sleep 600.MARK", 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.linuxOnly && runtime.GOOS != "linux" {
				t.Skip("needs setsid")
			}
			r := newRig(t)
			r.write(script(tc.script))
			r.run("-once").exits(0)
			r.await("sleep", tc.sleepers)
			r.destroy()
		})
	}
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
	require.NoError(t, os.MkdirAll(filepath.Join(r.state, machinesFolder), 0o700))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p, start := &provider{state: r.state}, time.Now()
	r.until("the delete to finish", func() bool {
		return p.deleteProcess(ctx, ledger.Resource{Owner: r.mark, Token: "token", ID: id.String()}) == nil
	})
	assert.GreaterOrEqual(t, time.Since(start), termGrace)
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
	reused := processID{stranger.pid, parts[3]}
	require.NoError(t, os.Rename(record, filepath.Join(filepath.Dir(record), "process."+parts[1]+"."+reused.String())))
	require.NoError(t, os.Remove(filepath.Join(r.state, ledgerFile)))

	r.run("-once").exits(0)
	r.await("sleep 600", 1)
	r.start("destroy", "-state", r.state).exits(0)
	require.NoError(t, reused.signal(syscall.SIGKILL))
	assert.Equal(t, []int{stranger.pid}, r.await("sleep", 1))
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
		p, err := lookup(pid)
		require.NoError(t, err)
		require.True(t, p.zombie)
		assert.Contains(t, p.reap(), "signal")
	}
}

func TestMembers(t *testing.T) {
	const base = 1 << 30 // above any real pid
	leader := processID{base, "ours"}
	row := func(n, parent, session int) process {
		return process{processID: processID{base + n, "ours"}, parent: base + parent, session: base + session}
	}
	with := func(p process, change func(*process)) process { change(&p); return p }
	zombie := func(p *process) { p.zombie = true }
	tagged := func(p *process) { p.tag = "owner" }
	reborn := func(p *process) { p.birth = "later" }
	const onDisk, outside = 7, 99

	for name, tc := range map[string]struct {
		table []process
		want  []int
	}{
		"leader, session and descendants":  {[]process{row(0, outside, 0), row(1, outside, 0), row(2, 1, 2), row(3, outside, 3)}, []int{0, 1, 2}},
		"zombie leader proves its session": {[]process{with(row(0, outside, 0), zombie), row(1, outside, 0)}, []int{1}},
		"tag proves the session":           {[]process{with(row(1, outside, 0), tagged), row(2, outside, 0)}, []int{1, 2}},
		"disk proves the session":          {[]process{row(onDisk, outside, 0), row(2, outside, 0)}, []int{onDisk, 2}},
		"tag proves no other session":      {[]process{with(row(1, outside, 5), tagged), row(2, outside, 5)}, []int{1}},
		"a visitor to the disk":            {[]process{row(onDisk, outside, 5)}, nil},
		"reused pid":                       {[]process{with(row(0, outside, 0), reborn), row(onDisk, 0, 0)}, nil},
		"reused pid, gone again":           {[]process{row(1, outside, 0)}, nil},
	} {
		f := family{leader: leader, tag: "owner"}
		var got []int
		for _, id := range f.members(newTable(tc.table), func(pid int, _ string) bool { return pid == base+onDisk }) {
			got = append(got, id.pid-base)
		}
		assert.ElementsMatch(t, tc.want, got, name)
	}
}
