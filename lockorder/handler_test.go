//go:build !lockorder_off

package lockorder_test

import (
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func invert() {
	var a, b lockorder.Mutex
	nest(&a, &b)
	nest(&b, &a)
}

func TestViolationIsReportedOncePerSetOfLocks(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b lockorder.RWMutex
	for range 2 {
		nest(&a, &b)
		nest(&b, &a)
		nest(b.RLocker(), &a)
		nest(&a, b.RLocker())
	}
	require.Len(t, got(), 1)
	invert()
	assert.Len(t, got(), 2)
}

func TestHandlerRunsOnTheOffenderUnderItsLocks(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, own lockorder.Mutex
	var ranOn int64
	defer lockorder.SetHandler(func(lockorder.Violation) {
		ranOn = goruntime.ID()
		b.AssertHeld()
		nest(&own, tried{a.TryLock, a.Unlock})
		assert.Len(t, lockorder.Violations(), 1)
	})()
	nest(&a, &b)
	under(&b, func() { under(&a, a.AssertHeld) })
	assert.Equal(t, goruntime.ID(), ranOn)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestHandlerThatRepeatsTheViolationIsNotCalledAgain(t *testing.T) {
	got := lockordertest.Record(t)
	var m lockorder.Mutex
	offend := func() { m.AssertHeld() }
	defer lockorder.SetHandler(func(lockorder.Violation) { offend() })()
	offend()
	requireOnly(t, got(), lockorder.NotHeld)
}

func TestRestoreBringsBackThePreviousHandler(t *testing.T) {
	lockordertest.Record(t)
	var calls []string
	defer lockorder.SetHandler(func(lockorder.Violation) { calls = append(calls, "outer") })()
	restore := lockorder.SetHandler(func(lockorder.Violation) { calls = append(calls, "inner") })
	invert()
	restore()
	invert()
	assert.Equal(t, []string{"inner", "outer"}, calls)
}

func TestPanickingHandlerLeavesTheLockUntakenAndReportsAgain(t *testing.T) {
	var a, b lockorder.RWMutex
	for name, test := range map[string]struct{ prepare, offend func() }{
		"closing edge": {
			func() { nest(&a, &b) },
			func() { nest(&b, &a) },
		},
		"first writer": {
			func() { nest(&b); nest(a.RLocker(), b.RLocker()); nest(b.RLocker(), a.RLocker()) },
			func() { nest(&a) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			panicOn(t, lockorder.Inversion)
			for range 3 {
				test.prepare()
				require.Panics(t, test.offend)
				lockorder.AssertNoneHeld("test")
				nest(tried{a.TryLock, a.Unlock}, tried{b.TryLock, b.Unlock})
			}
			require.Len(t, got(), 3)

			defer lockorder.SetHandler(func(lockorder.Violation) {})()
			test.offend()
			test.offend()
			assert.Len(t, got(), 4)
		})
	}
}

// A lockedLog is a log writer with a checked lock of its own.
type lockedLog struct {
	mu      lockorder.Mutex
	entries chan string
}

func (l *lockedLog) Write(p []byte) (int, error) {
	under(&l.mu, func() { l.entries <- string(p) })
	return len(p), nil
}

func defaultHandler(t *testing.T) *lockedLog {
	lockordertest.Record(t)
	t.Cleanup(lockorder.SetHandler(nil))
	l, old := &lockedLog{entries: make(chan string, 100)}, log.Writer()
	log.SetOutput(l)
	t.Cleanup(func() { log.SetOutput(old) })
	return l
}

func TestDefaultLogIsOncePerSetOfCallSites(t *testing.T) {
	l := defaultHandler(t)
	for range 50 {
		invert()
	}
	var a, b lockorder.Mutex
	nest(&a, &b)
	b.Lock()
	nest(&a)
	b.Unlock()

	until(func() bool { return !dumpHas("created by github.com/sexton/sexton/internal/lockcheck.") })
	assert.Len(t, lockorder.Violations(), 51)
	require.Len(t, l.entries, 2)
	assert.Contains(t, <-l.entries, "ERROR lockorder: Inversion: Mutex#")
}

func TestDefaultLogWorksWhenTheWritersLockIsTheCulprit(t *testing.T) {
	l := defaultHandler(t)
	var other lockorder.Mutex
	nest(&other, &l.mu)
	nest(&l.mu, &other)
	assert.Contains(t, <-l.entries, "Inversion")
}

// flood adds n violations, far faster than they could be committed.
func flood(n int) {
	for range n {
		lockcheck.CurrentScope().Add(&lockcheck.Report{Kind: lockcheck.Held})
	}
}

func TestViolationsKeepsTheFirstTenThousandAndADeadlock(t *testing.T) {
	lockordertest.Record(t)
	var first lockorder.MutexOf[apple]
	first.AssertHeld()
	flood(10_010)
	all := lockorder.Violations()
	require.Len(t, all, 10_000)
	assert.Equal(t, lockorder.NotHeld, all[0].Kind)

	all[0].Locks[0] = "changed by the caller"
	panicOn(t, lockorder.Deadlock)
	ring(new(lockorder.Mutex), new(lockorder.Mutex))
	all = lockorder.Violations()
	require.Len(t, all, 10_000)
	assert.Equal(t, []string{"lockorder_test.apple"}, all[0].Locks)
	assert.Equal(t, lockorder.Deadlock, all[len(all)-1].Kind)
}

func TestViolationsDoesNotWaitForAHandler(t *testing.T) {
	lockordertest.Record(t)
	release := make(chan struct{})
	defer lockorder.SetHandler(func(lockorder.Violation) { dawdle(release) })()
	offender := start(invert).blocked("dawdle")
	assert.NotEmpty(t, only(t, lockorder.Violations(), lockorder.Inversion).Error())
	close(release)
	offender.wait()
}
