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

// waitLimit bounds every wait. It is generous, for a loaded machine.
const waitLimit = 90 * time.Second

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

// A harness is a folder for one test to run the program in. Its machines have a unique
// marker in their arguments, so the test finds them without trusting the program.
type harness struct {
	*testing.T
	dir, fleet, state string
	marker            string
}

func newHarness(t *testing.T) *harness {
	if testing.Short() {
		t.Skip("runs real processes, in real time")
	}
	t.Parallel()
	dir := t.TempDir()
	h := &harness{t, dir, filepath.Join(dir, "fleet.yaml"), filepath.Join(dir, "state"), fmt.Sprintf(".%012d", rand.Int64N(1e12))}
	t.Cleanup(func() {
		h.until("the test's processes to end", func() bool {
			left := h.pids("")
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			return len(left) == 0
		})
	})
	return h
}

// write replaces the fleet file by a rename, backdated so that it is read at once.
func (h *harness) write(text string) {
	temp, old := h.fleet+".new", time.Now().Add(-time.Minute)
	require.NoError(h, os.WriteFile(temp, []byte(strings.ReplaceAll(text, ".MARK", h.marker)), 0o600))
	require.NoError(h, os.Chtimes(temp, old, old))
	require.NoError(h, os.Rename(temp, h.fleet))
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
func (h *harness) pids(prefix string) []int {
	var pids []int
	consider := func(pid, args string) {
		if n, err := strconv.Atoi(pid); err == nil && strings.HasPrefix(args, prefix) && strings.Contains(args, h.marker) {
			pids = append(pids, n)
		}
	}
	if runtime.GOOS == "linux" {
		entries, err := os.ReadDir("/proc")
		require.NoError(h, err)
		for _, entry := range entries {
			args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline") // a zombie has none
			consider(entry.Name(), strings.ReplaceAll(string(args), "\x00", " "))
		}
	} else {
		out, err := exec.Command("ps", "-axww", "-o", "pid=", "-o", "args=").Output()
		require.NoError(h, err)
		for line := range strings.Lines(string(out)) {
			pid, args, _ := strings.Cut(strings.TrimSpace(line), " ")
			consider(pid, strings.TrimSpace(args))
		}
	}
	slices.Sort(pids)
	return pids
}

// await waits until n processes start with prefix, none of them in old.
func (h *harness) await(prefix string, n int, old ...int) (pids []int) {
	h.Helper()
	h.until(fmt.Sprintf("%d of %q, other than %v", n, prefix, old), func() bool {
		pids = h.pids(prefix)
		return len(pids) == n && !slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(old, pid) })
	})
	return pids
}

func (h *harness) until(what string, cond func() bool) {
	h.Helper()
	deadline := time.Now().Add(waitLimit)
	for delay := time.Millisecond; !cond(); delay = min(4*delay, 250*time.Millisecond) {
		require.True(h, time.Now().Before(deadline), "gave up waiting for %s", what)
		time.Sleep(delay)
	}
}

// entries returns what matches a pattern under the folder of machines.
func (h *harness) entries(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(h.state, state.MachinesFolder, pattern))
	require.NoError(h, err)
	return paths
}

func (h *harness) run(flags ...string) *program {
	return h.start(append([]string{"run", "-fleet", h.fleet, "-state", h.state}, flags...)...)
}

// converge runs once, and checks that exactly n machines exist.
func (h *harness) converge(n int) []int {
	h.Helper()
	h.run("-once").awaitExit(0)
	assert.Len(h, h.entries("*"), n)
	assert.Len(h, h.entries("*/disk.*"), n)
	assert.Len(h, h.entries("*/process.*"), n)
	return h.await("sleep", n)
}

// destroy runs the destroy command, and checks that nothing is left when it returns.
func (h *harness) destroy() {
	h.Helper()
	h.start("destroy", "-state", h.state).awaitExit(0)
	assert.Empty(h, h.pids("sleep"))
	assert.Empty(h, h.pids("sh "))
	left, _ := os.ReadDir(h.state)
	assert.Empty(h, left)
}

// A program is one run of the binary.
type program struct {
	h    *harness
	cmd  *exec.Cmd
	done chan struct{}

	mu  sync.Mutex
	out bytes.Buffer
}

func (h *harness) start(args ...string) *program { return h.startWithStderr(nil, args...) }

// startWithStderr is start, with the errors going to a file if one is given.
func (h *harness) startWithStderr(stderr *os.File, args ...string) *program {
	path, err := build()
	require.NoError(h, err)
	p := &program{h: h, cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = h.dir, p, p
	if stderr != nil {
		p.cmd.Stderr = stderr
	}
	p.cmd.Env = append(p.cmd.Environ(), "TMPDIR="+h.dir, "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		fmt.Sprint("GOMAXPROCS=", runtime.GOMAXPROCS(0))) // so that -cpu reaches the program
	require.NoError(h, p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	h.Cleanup(func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // so that a tour tears down
		select {
		case <-p.done:
		case <-time.After(waitLimit):
			p.kill()
		}
		assert.NotContains(h, p.output(), "DATA RACE")
		if h.Failed() {
			h.Logf("provisioner %s:\n%s", strings.Join(args, " "), p.output())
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

// awaitOutput waits until the output has text n times.
func (p *program) awaitOutput(text string, n int) {
	p.h.Helper()
	p.h.until(fmt.Sprintf("%d of %q in the output", n, text), func() bool { return strings.Count(p.output(), text) >= n })
}

// awaitExit waits for the program to end with that status, and returns its output.
func (p *program) awaitExit(status int) string {
	p.h.Helper()
	select {
	case <-p.done:
	case <-time.After(waitLimit):
		p.h.Fatal("the program has not exited")
	}
	require.Equal(p.h, status, p.cmd.ProcessState.ExitCode())
	return p.output()
}

func (p *program) signal(sig syscall.Signal) *program {
	require.NoError(p.h, p.cmd.Process.Signal(sig))
	return p
}

func (p *program) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}
