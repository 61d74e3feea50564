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
	p.r.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(2 * time.Millisecond) {
		require.True(p.r, time.Now().Before(deadline), "the moment to kill never came")
	}
	p.kill()
}

func TestKillDuringCreate(t *testing.T) {
	t.Parallel()
	for moment, pattern := range map[string]string{"start": "", "disk": "*/disk.*", "process": "*/process.*"} {
		for then, finish := range map[string]func(*rig){"once": func(r *rig) { r.converge(6) }, "destroy": (*rig).destroy} {
			t.Run(moment+"/"+then, func(t *testing.T) {
				r := newRig(t)
				r.write(sleepers(6))
				r.run().killWhen(func() bool { return len(r.entries(pattern)) > 0 })
				finish(r)
			})
		}
	}
}

func TestKillDuringDestroy(t *testing.T) {
	r := newRig(t)
	r.write(script("trap : TERM; sleep 600.MARK; : >stopping; exec sleep 601.MARK"))
	r.converge(1)
	doomed := r.entries("*")
	r.start("destroy", "-state", r.state).killWhen(func() bool { return len(r.entries("*/disk.*/stopping")) > 0 || len(r.entries("*")) == 0 })

	// The machine still runs and the fleet wants it, but its release has begun.
	r.run("-once").exits(0)
	assert.Len(t, r.entries("*"), 1)
	assert.NoDirExists(t, doomed[0])
	assert.Empty(t, r.pids("sleep 601"))
	r.destroy()
}

func TestKillAtRandom(t *testing.T) {
	if *crashes == 0 {
		t.Skip("needs -crashes")
	}
	for seed := range *crashes {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, random := newRig(t), rand.New(rand.NewPCG(uint64(seed), 0))
			var a, b int
			for range 4 {
				a, b = random.IntN(5), random.IntN(5)
				r.write(sleepers(a, b))
				args := []string{"run", "-fleet", r.fleet, "-state", r.state}
				if random.IntN(4) == 0 {
					args = []string{"destroy", "-state", r.state}
				}
				p := r.start(args...)
				at := time.Now().Add(time.Duration(random.Int64N(int64(time.Second >> random.IntN(5)))))
				p.killWhen(func() bool { return time.Now().After(at) })
			}
			if seed%2 == 0 {
				r.converge(a + b)
				assert.Len(t, r.pids("sleep 600"), a)
			}
			r.destroy()
		})
	}
}

func TestTour(t *testing.T) {
	r := newRig(t)
	out := r.start().exits(0)
	assert.Regexp(t, `(?s)Kill web-0.*provider \[backing off\].*provider \[running\].*web-2 \[running\].*kill -9.*db-1 +pid`, out)
	assertTourLeftNothing(r, out)
}

func TestInterruptedTourLeavesNothing(t *testing.T) {
	t.Parallel()
	for scene, sig := range map[string]syscall.Signal{"Start a fleet": syscall.SIGINT, "backing off": syscall.SIGHUP, "kill -9": syscall.SIGTERM} {
		t.Run(scene, func(t *testing.T) {
			r := newRig(t)
			p := r.start()
			p.says(scene, 1)
			_ = p.cmd.Process.Signal(sig)
			p.says("Left over", 1)
			<-p.done
			assertTourLeftNothing(r, p.output())
		})
	}
}

func assertTourLeftNothing(r *rig, out string) {
	assert.Contains(r, out, "Left over: 0 goroutines, 0 processes.")
	files, err := os.ReadDir(r.dir)
	require.NoError(r, err)
	assert.Empty(r, files)
	for line := range strings.Lines(out) {
		var name string
		var pid int
		if _, err := fmt.Sscanf(line, " %s pid %d", &name, &pid); err == nil {
			p, err := process.Lookup(pid)
			assert.True(r, err != nil || p.Zombie || p.Session != pid, "%s still runs", name)
		}
	}
}
