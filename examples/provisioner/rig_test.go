//go:build linux || darwin

package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/provisioner/internal/state"
)

// patience bounds every wait. It is generous, for a loaded machine.
const patience = 90 * time.Second

var binaryDir string

func TestMain(m *testing.M) {
	// The tests mostly wait, so by default more of them run at once than there are cores.
	err := flag.Set("test.parallel", "24")
	if err == nil {
		binaryDir, err = os.MkdirTemp("", "provisioner-test-")
	}
	if err != nil {
		panic(err)
	}
	catacombtest.Main(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(binaryDir)
		os.Exit(code)
	}))
}

// build compiles the real program, with the race detector if the tests have it.
var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaryDir, "provisioner")
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, ".")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

// A rig is a folder for one test to run the program in. Its machines carry a mark
// in their arguments, so the test finds them without trusting the program.
type rig struct {
	*testing.T
	dir, fleet, state string
	mark              string
}

func newRig(t *testing.T) *rig {
	if testing.Short() {
		t.Skip("runs real processes, in real time")
	}
	t.Parallel()
	dir := t.TempDir()
	r := &rig{t, dir, filepath.Join(dir, "fleet.yaml"), filepath.Join(dir, "state"), fmt.Sprintf(".%012d", rand.Int64N(1e12))}
	t.Cleanup(func() {
		r.until("the test's processes to end", func() bool {
			left := r.pids("")
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			return len(left) == 0
		})
	})
	return r
}

// write replaces the fleet file by a rename, with one that is already quiet.
func (r *rig) write(text string) {
	draft, old := r.fleet+".new", time.Now().Add(-time.Minute)
	require.NoError(r, os.WriteFile(draft, []byte(strings.ReplaceAll(text, ".MARK", r.mark)), 0o600))
	require.NoError(r, os.Chtimes(draft, old, old))
	require.NoError(r, os.Rename(draft, r.fleet))
}

// sleepers returns a fleet with counts[i] machines named gI that run "sleep 60I".
func sleepers(counts ...int) string {
	text := "machines:\n"
	for i, count := range counts {
		text += fmt.Sprintf("  - {name: g%d, count: %d, command: [sleep, 60%d.MARK]}\n", i, count, i)
	}
	return text
}

func script(text string) string {
	return fmt.Sprintf("machines: [{name: sh, command: [sh, -c, %q]}]", text)
}

// pids returns the test's live processes whose command line starts with prefix.
func (r *rig) pids(prefix string) []int {
	var pids []int
	consider := func(pid, args string) {
		if n, err := strconv.Atoi(pid); err == nil && strings.HasPrefix(args, prefix) && strings.Contains(args, r.mark) {
			pids = append(pids, n)
		}
	}
	if runtime.GOOS == "linux" {
		entries, err := os.ReadDir("/proc")
		require.NoError(r, err)
		for _, entry := range entries {
			args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline") // a zombie has none
			consider(entry.Name(), strings.ReplaceAll(string(args), "\x00", " "))
		}
	} else {
		out, err := exec.Command("ps", "-axww", "-o", "pid=", "-o", "args=").Output()
		require.NoError(r, err)
		for line := range strings.Lines(string(out)) {
			pid, args, _ := strings.Cut(strings.TrimSpace(line), " ")
			consider(pid, strings.TrimSpace(args))
		}
	}
	slices.Sort(pids)
	return pids
}

// await waits until n processes start with prefix, none of them in old.
func (r *rig) await(prefix string, n int, old ...int) (pids []int) {
	r.Helper()
	r.until(fmt.Sprintf("%d of %q, other than %v", n, prefix, old), func() bool {
		pids = r.pids(prefix)
		return len(pids) == n && !slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(old, pid) })
	})
	return pids
}

func (r *rig) until(what string, cond func() bool) {
	r.Helper()
	deadline := time.Now().Add(patience)
	for delay := time.Millisecond; !cond(); delay = min(4*delay, 250*time.Millisecond) {
		require.True(r, time.Now().Before(deadline), "gave up waiting for %s", what)
		time.Sleep(delay)
	}
}

// entries returns what matches a pattern under the folder of machines.
func (r *rig) entries(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.state, state.MachinesFolder, pattern))
	require.NoError(r, err)
	return paths
}

func (r *rig) run(flags ...string) *program {
	return r.start(append([]string{"run", "-fleet", r.fleet, "-state", r.state}, flags...)...)
}

// converge runs once, and checks that exactly n machines exist.
func (r *rig) converge(n int) []int {
	r.Helper()
	r.run("-once").exits(0)
	assert.Len(r, r.entries("*"), n)
	assert.Len(r, r.entries("*/disk.*"), n)
	assert.Len(r, r.entries("*/process.*"), n)
	return r.await("sleep", n)
}

// destroy destroys, and checks that nothing is left the moment it returns.
func (r *rig) destroy() {
	r.Helper()
	r.start("destroy", "-state", r.state).exits(0)
	assert.Empty(r, r.pids("sleep"))
	assert.Empty(r, r.pids("sh "))
	left, _ := os.ReadDir(r.state)
	assert.Empty(r, left)
}

// A program is one run of the binary.
type program struct {
	r    *rig
	cmd  *exec.Cmd
	done chan struct{}

	mu  sync.Mutex
	out bytes.Buffer
}

func (r *rig) start(args ...string) *program {
	path, err := build()
	require.NoError(r, err)
	p := &program{r: r, cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = r.dir, p, p
	p.cmd.Env = append(p.cmd.Environ(), "TMPDIR="+r.dir, "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		fmt.Sprint("GOMAXPROCS=", runtime.GOMAXPROCS(0))) // so that -cpu reaches the program
	require.NoError(r, p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	r.Cleanup(func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // so that a tour tears down
		select {
		case <-p.done:
		case <-time.After(patience):
			p.kill()
		}
		assert.NotContains(r, p.output(), "DATA RACE")
		if r.Failed() {
			r.Logf("provisioner %s:\n%s", strings.Join(args, " "), p.output())
		}
	})
	return p
}

func (p *program) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(b)
}

func (p *program) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

// says waits until the output has text n times.
func (p *program) says(text string, n int) {
	p.r.Helper()
	p.r.until(fmt.Sprintf("%d of %q in the output", n, text), func() bool { return strings.Count(p.output(), text) >= n })
}

// exits waits for the program to end with that status, and returns its output.
func (p *program) exits(status int) string {
	p.r.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.r.Fatal("the program has not exited")
	}
	require.Equal(p.r, status, p.cmd.ProcessState.ExitCode())
	return p.output()
}

func (p *program) signal(sig syscall.Signal) *program {
	require.NoError(p.r, p.cmd.Process.Signal(sig))
	return p
}

func (p *program) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}
