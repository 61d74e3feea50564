//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"os"
	"os/exec"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// inOwnProcess runs f as the test in another process, since what is stuck stays so.
// It returns the output, and whether the test passed there.
func inOwnProcess(t *testing.T, f func()) (out string, passed bool) {
	t.Helper()
	if pprof.Lookup("goroutineleak") == nil {
		t.Skip("needs Go 1.27, or GOEXPERIMENT=goroutineleakprofile")
	}
	if os.Getenv("LOCKORDER_TEST_STUCK") != "" {
		if f(); t.Failed() {
			t.FailNow()
		}
		os.Exit(0) // before goleak looks
	}
	t.Parallel()
	pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+pattern, "-test.timeout=25s")
	cmd.Env = append(os.Environ(), "LOCKORDER_TEST_STUCK=1", "GORACE=atexit_sleep_ms=0")
	text, err := cmd.CombinedOutput()
	require.NotContains(t, string(text), "test timed out")
	require.NotContains(t, string(text), "DATA RACE")
	return string(text), err == nil
}

type pump struct {
	catacomb.Catacomb
	mu lockorder.MutexOf[pump]
}

// holdAndAwait holds p.mu through wait, while another goroutine asks for it and
// would then call finish.
func (p *pump) holdAndAwait(wait, finish func()) {
	p.mu.Lock()
	go func() {
		nest(&p.mu)
		finish()
	}()
	wait()
}

func hangOnChannel() {
	done := make(chan struct{})
	new(pump).holdAndAwait(func() { <-done }, func() { close(done) })
}

func TestHungTestFailsAndSaysWhoWaitsForWhat(t *testing.T) {
	for name, test := range map[string]struct {
		hang func(t *testing.T)
		want string
	}{
		"receive": {func(*testing.T) { hangOnChannel() }, "hangOnChannel.func1()"},
		"send": {func(*testing.T) {
			c := make(chan int)
			new(pump).holdAndAwait(func() { c <- 1 }, func() { <-c })
		}, "holdAndAwait()"},
		"WaitGroup": {func(*testing.T) {
			var wg sync.WaitGroup
			wg.Add(1)
			new(pump).holdAndAwait(wg.Wait, wg.Done)
		}, "sync.(*WaitGroup).Wait()"},
		"Cond": {func(*testing.T) {
			c := sync.NewCond(new(lockorder.Mutex))
			c.L.Lock()
			new(pump).holdAndAwait(c.Wait, c.Signal)
		}, "sync.(*Cond).Wait()"},
		"Once": {func(*testing.T) {
			p, inside := new(struct {
				pump
				sync.Once
			}), make(chan struct{})
			p.mu.Lock()
			go p.Do(func() { close(inside); nest(&p.mu) })
			<-inside
			p.Do(func() {})
		}, "sync.(*Once).Do()"},
		"exited_holder": {func(*testing.T) {
			p := new(pump)
			elsewhere(p.mu.Lock)
			p.mu.Lock()
		}, "and has exited."},
		"holder_that_hangs_later": {func(*testing.T) {
			p, done := new(pump), make(chan struct{})
			p.holdAndAwait(func() { time.Sleep(300 * time.Millisecond); <-done }, func() { close(done) })
			p.mu.Unlock()
		}, "holdAndAwait()"},
		"catacomb": {func(t *testing.T) {
			p, done := new(pump), make(chan struct{})
			p.mu.Lock()
			require.NoError(t, catacomb.Invoke(context.Background(), catacomb.Plan{Name: "pump", Site: &p.Catacomb, Work: func(context.Context) error {
				nest(&p.mu)
				close(done)
				return nil
			}}))
			<-done
		}, "(pump) waits for lockorder_test.pump at:"},
		"under_the_test's_cleanup": {func(t *testing.T) {
			p := new(pump)
			t.Cleanup(func() { nest(&p.mu) })
			elsewhere(p.mu.Lock)
			p.mu.Lock()
		}, "and has exited."},
		"bubble": {func(t *testing.T) {
			synctest.Test(t, func(*testing.T) {
				p := new(pump)
				elsewhere(p.mu.Lock)
				p.mu.Lock()
			})
		}, "and has exited."},
	} {
		t.Run(name, func(t *testing.T) {
			out, passed := inOwnProcess(t, func() {
				lockordertest.Check(t)
				test.hang(t)
			})
			assert.False(t, passed)
			report, _, _ := strings.Cut(out, "\ngoroutine ")
			assert.Regexp(t, `can never end:\s+lockorder: Stuck: \d goroutines? can never wake, with lockorder_test.pump held`, report)
			assert.Contains(t, report, "waits for lockorder_test.pump at:")
			assert.Contains(t, report, "holds lockorder_test.pump, taken at:")
			assert.Contains(t, report, test.want)
		})
	}
}

func TestHungTestFailsUnderMainAlone(t *testing.T) {
	out, passed := inOwnProcess(t, hangOnChannel)
	assert.False(t, passed)
	assert.Regexp(t, `catacombtest: a test can never end:\s+lockorder: Stuck`, out)
}

func TestDeadlockedTestFailsUnderMainAlone(t *testing.T) {
	for name, run := range map[string]func(f func()){
		"in the cycle":   func(f func()) { f() },
		"waiting for it": elsewhere,
	} {
		t.Run(name, func(t *testing.T) {
			out, passed := inOwnProcess(t, func() {
				run(func() {
					a, b, holding := new(pump), new(pump), make(chan struct{})
					a.mu.Lock()
					go under(&b.mu, func() { close(holding); nest(&a.mu) })
					<-holding
					nest(&b.mu)
				})
			})
			assert.False(t, passed)
			assert.Regexp(t, `catacombtest: a test can never end:\s+lockorder: Stuck`, out)
			assert.Contains(t, out, "waits for lockorder_test.pump at:")
		})
	}
}

func TestStuckIsReportedOnceAndLeavesOutGoroutinesWithNoLock(t *testing.T) {
	out, passed := inOwnProcess(t, func() {
		got := lockordertest.Record(t)
		go dawdle(make(chan struct{}))
		for want := 1; want <= 2; want++ {
			go hangOnChannel()
			until(func() bool { return len(got()) >= want })
		}
		assert.Equal(t, []lockorder.Kind{lockorder.Stuck, lockorder.Stuck}, kinds(got()))
		for _, v := range got() {
			assert.Contains(t, v.Error(), "2 goroutines can never wake")
			assert.NotContains(t, v.Error(), "dawdle")
			assert.Equal(t, []string{"lockorder_test.pump"}, v.Locks)
		}
	})
	assert.True(t, passed, out)
}

func TestInProductionStuckFollowsALongWait(t *testing.T) {
	out, passed := inOwnProcess(t, func() {
		lockcheck.TestHangs.Store(nil)
		lockorder.SetHandler(func(lockorder.Violation) {})
		const limit = 300 * time.Millisecond
		lockorder.SetLongWait(limit)
		began := time.Now()
		go hangOnChannel()
		until(func() bool { return len(lockorder.Violations()) == 2 })
		all := lockorder.Violations()
		assert.Equal(t, []lockorder.Kind{lockorder.LongWait, lockorder.Stuck}, kinds(all))
		assert.GreaterOrEqual(t, all[1].Time.Sub(began), limit-time.Millisecond)
	})
	assert.True(t, passed, out)
}

func TestManyStuckAlikeAreShownOnce(t *testing.T) {
	out, passed := inOwnProcess(t, func() {
		got := lockordertest.Record(t)
		release := make(chan struct{})
		go func() {
			p := new(pump)
			p.mu.Lock()
			for range 50 {
				go nest(&p.mu)
			}
			<-release
			p.mu.AssertHeld() // until here p is in reach, and nothing can be proved
		}()
		until(func() bool {
			waiting := 0
			for _, trace := range lockcheck.Dump() {
				waiting += strings.Count(string(trace), inLock)
			}
			return waiting == 50
		})
		close(release)
		until(func() bool { return len(got()) > 0 })
		assert.Contains(t, only(t, got(), lockorder.Stuck).Error(), "waits for lockorder_test.pump, with 49 more like it, at:")
	})
	assert.True(t, passed, out)
}

func TestRuntimesLeakProfileSeesWaitsForCheckedLocks(t *testing.T) {
	out, passed := inOwnProcess(t, func() {
		lockcheck.TestHangs.Store(nil)
		go func() {
			rw := new(lockorder.RWMutex)
			rw.RLock()
			go rw.Lock()
			for rw.TryRLock() {
				rw.RUnlock()
			}
			go rw.RLock()
			hangOnChannel()
		}()
		until(func() bool {
			var profile strings.Builder
			require.NoError(t, pprof.Lookup("goroutineleak").WriteTo(&profile, 1))
			return strings.Contains(profile.String(), "total 4\n")
		})
	})
	assert.True(t, passed, out)
}
