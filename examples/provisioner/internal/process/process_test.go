//go:build linux || darwin

package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Killing the provisioner closes the script's input. These are the states that it can leave.
func TestCommandRunsOnlyIfRecorded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "written"), nil, 0o600))
	for input, want := range map[string]string{"": "", "unwritten\n": "", "written\n": "ran\n"} {
		cmd := exec.Command("/bin/sh", "-c", launchScript, "sh", "echo", "ran")
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
		out, _ := cmd.Output()
		assert.Equal(t, want, string(out), "input %q", input)
	}
}

func TestTreeHasOnlyTheMachinesProcesses(t *testing.T) {
	const base = 1 << 30 // above any real pid
	leader := ID{base, "ours"}
	row := func(n, parent, session int) Info {
		return Info{ID: ID{base + n, "ours"}, Parent: base + parent, Session: base + session}
	}
	with := func(p Info, change func(*Info)) Info { change(&p); return p }
	zombie := func(p *Info) { p.Zombie = true }
	tagged := func(p *Info) { p.Tag = "owner" }
	reused := func(p *Info) { p.StartTime = "later" }
	const onDisk, outside = 7, 99

	for name, tc := range map[string]struct {
		table []Info
		want  []int
	}{
		"leader, session and descendants":  {[]Info{row(0, outside, 0), row(1, outside, 0), row(2, 1, 2), row(3, outside, 3)}, []int{0, 1, 2}},
		"zombie leader proves its session": {[]Info{with(row(0, outside, 0), zombie), row(1, outside, 0)}, []int{1}},
		"tag proves the session":           {[]Info{with(row(1, outside, 0), tagged), row(2, outside, 0)}, []int{1, 2}},
		"disk proves the session":          {[]Info{row(onDisk, outside, 0), row(2, outside, 0)}, []int{onDisk, 2}},
		"tag proves no other session":      {[]Info{with(row(1, outside, 5), tagged), row(2, outside, 5)}, []int{1}},
		"unrelated user of the disk":       {[]Info{row(onDisk, outside, 5)}, nil},
		"reused pid":                       {[]Info{with(row(0, outside, 0), reused), row(onDisk, 0, 0)}, nil},
		"reused pid, gone again":           {[]Info{row(1, outside, 0)}, nil},
	} {
		f := Tree{Leader: leader, Tag: "owner"}
		var got []int
		for _, id := range f.processes(newTable(tc.table), func(pid int, _ string) bool { return pid == base+onDisk }) {
			got = append(got, id.PID-base)
		}
		assert.ElementsMatch(t, tc.want, got, name)
	}
}
