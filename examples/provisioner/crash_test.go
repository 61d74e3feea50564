//go:build linux || darwin

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/examples/provisioner/internal/process"
)

var crashes = flag.Int("crashes", 0, "also kill the provisioner at this many random moments")

// killWhen kills p as soon after cond holds as it can.
func (p *program) killWhen(cond func() bool) {
	p.h.Helper()
	for deadline := time.Now().Add(waitLimit); !cond(); time.Sleep(2 * time.Millisecond) {
		require.True(p.h, time.Now().Before(deadline), "the moment to kill never came")
	}
	p.kill()
}

func TestKillDuringCreate(t *testing.T) {
	t.Parallel()
	for moment, pattern := range map[string]string{"start": "", "disk": "*/disk.*", "process": "*/process.*"} {
		for then, finish := range map[string]func(*harness){"once": func(h *harness) { h.converge(6) }, "destroy": (*harness).destroy} {
			t.Run(moment+"/"+then, func(t *testing.T) {
				h := newHarness(t)
				h.write(sleepers(6))
				h.run().killWhen(func() bool { return len(h.entries(pattern)) > 0 })
				finish(h)
			})
		}
	}
}

func TestKillDuringDestroy(t *testing.T) {
	h := newHarness(t)
	h.write(script("trap : TERM; sleep 600.MARK; : >stopping; exec sleep 601.MARK"))
	h.converge(1)
	old := h.entries("*")
	h.start("destroy", "-state", h.state).killWhen(func() bool { return len(h.entries("*/disk.*/stopping")) > 0 || len(h.entries("*")) == 0 })

	// The machine still runs and the fleet wants it, but its release has begun.
	h.run("-once").awaitExit(0)
	assert.Len(t, h.entries("*"), 1)
	assert.NoDirExists(t, old[0])
	assert.Empty(t, h.pids("sleep 601"))
	h.destroy()
}

func TestKillAtRandom(t *testing.T) {
	if *crashes == 0 {
		t.Skip("needs -crashes")
	}
	for seed := range *crashes {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h, random := newHarness(t), rand.New(rand.NewPCG(uint64(seed), 0))
			var a, b int
			for range 4 {
				a, b = random.IntN(5), random.IntN(5)
				h.write(sleepers(a, b))
				args := []string{"run", "-fleet", h.fleet, "-state", h.state}
				if random.IntN(4) == 0 {
					args = []string{"destroy", "-state", h.state}
				}
				p := h.start(args...)
				at := time.Now().Add(time.Duration(random.Int64N(int64(time.Second >> random.IntN(5)))))
				p.killWhen(func() bool { return time.Now().After(at) })
			}
			if seed%2 == 0 {
				h.converge(a + b)
				assert.Len(t, h.pids("sleep 600"), a)
			}
			h.destroy()
		})
	}
}

func TestTour(t *testing.T) {
	h := newHarness(t)
	out := h.start().awaitExit(0)
	assert.Regexp(t, `(?s)Kill web-0.*provider \[backing off\].*provider \[running\].*web-2 \[running\].*kill -9.*db-1 +pid`, out)
	assertTourLeftNothing(h, out)
}

func TestInterruptedTourLeavesNothing(t *testing.T) {
	t.Parallel()
	for step, sig := range map[string]syscall.Signal{"Start a fleet": syscall.SIGINT, "backing off": syscall.SIGHUP, "kill -9": syscall.SIGTERM} {
		t.Run(step, func(t *testing.T) {
			h := newHarness(t)
			p := h.start()
			p.awaitOutput(step, 1)
			_ = p.cmd.Process.Signal(sig)
			p.awaitOutput("Left over", 1)
			<-p.done
			assertTourLeftNothing(h, p.output())
		})
	}
}

func assertTourLeftNothing(h *harness, out string) {
	assert.Contains(h, out, "Left over: 0 goroutines, 0 processes.")
	files, err := os.ReadDir(h.dir)
	require.NoError(h, err)
	assert.Empty(h, files)
	for line := range strings.Lines(out) {
		var name string
		var pid int
		if _, err := fmt.Sscanf(line, " %s pid %d", &name, &pid); err == nil {
			p, err := process.Lookup(pid)
			assert.True(h, err != nil || p.Zombie || p.Session != pid, "%s still runs", name)
		}
	}
}
