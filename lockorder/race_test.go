//go:build race && !lockorder_off

package lockorder_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
)

// That the checker causes no reports is shown by every other test under -race.

// Each of these is run by two goroutines in turn, with locks of their own. If
// it ordered them, the race between them would be hidden.
var unsynchronising = map[string]func(){
	"first use": func() { nest(new(lockorder.Mutex), new(lockorder.RWMutex)) },
	"one class": func() {
		nest(new(lockorder.MutexOf[apple]), new(lockorder.RWMutexOf[banana]), new(lockorder.RWMutexOf[banana]).RLocker())
	},
	"semaphore": func() { nest(slots{lockorder.NewSemaphore("pool", 1), 1}, new(lockorder.Mutex)) },
	"assertions": func() {
		var rw lockorder.RWMutex
		under(rw.RLocker(), func() { rw.AssertRHeld(); rw.Disown() })
		lockorder.AssertNoneHeld("test")
	},
	"contention": func() {
		var outer, m lockorder.Mutex
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() { nest(new(lockorder.Mutex), &m, yield{}, yield{}, &outer) })
		}
		wg.Wait()
	},
	"groups": func() {
		hook.Locks.Join(&sharedGroup)
		under(new(lockorder.Mutex), func() {
			hook.Locks.Await(&sharedGroup)
			hook.Locks.Resume()
		})
		hook.Locks.Leave()
	},
}

var sharedGroup hook.Group

// inTurn writes a variable before one goroutine calls f, and again after another
// has. The turn is passed where the race detector cannot see. It returns
// whether a race was reported.
func inTurn(f func()) bool {
	var shared int
	var turn atomic.Bool
	var wg sync.WaitGroup
	before := runtime.RaceErrors()
	wg.Go(func() {
		shared = 1
		f()
		goruntime.RaceDisable()
		turn.Store(true)
		goruntime.RaceEnable()
	})
	wg.Go(func() {
		goruntime.RaceDisable()
		for !turn.Load() {
			runtime.Gosched()
		}
		goruntime.RaceEnable()
		f()
		shared = 2
	})
	wg.Wait()
	runtime.KeepAlive(shared)
	return runtime.RaceErrors() == before+1
}

func TestCheckerHidesNoRace(t *testing.T) {
	if os.Getenv("LOCKORDER_TEST_RACES") != "" {
		for name, f := range unsynchronising {
			if inTurn(f) {
				t.Log("found under", name)
			}
		}
		return
	}
	// A race fails the process that it is found in.
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), "LOCKORDER_TEST_RACES=1",
		"GORACE=suppress_equal_stacks=0 suppress_equal_addresses=0 atexit_sleep_ms=0")
	out, _ := cmd.CombinedOutput()
	for name := range unsynchronising {
		assert.True(t, strings.Contains(string(out), "found under "+name), "%s hid the race:\n%s", name, out)
	}
}

func TestOneLockDoesOrderItsHolders(t *testing.T) {
	var m lockorder.Mutex
	assert.False(t, inTurn(func() { nest(&m) }))
}
