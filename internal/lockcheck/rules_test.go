//go:build !lockorder_off

package lockcheck_test

import (
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// These test the command's rules on the library's locks.

func commandRulesWith(t *testing.T, hangAfter time.Duration) func() []lockorder.Violation {
	lockcheck.UseCommandRules(t, hangAfter)
	return lockordertest.Record(t)
}

func nest(locks ...sync.Locker) {
	for _, l := range locks {
		l.Lock()
		defer l.Unlock()
	}
}

func elsewhere(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

func until(cond func() bool) {
	for deadline := time.Now().Add(time.Minute); !cond(); runtime.Gosched() {
		if time.Now().After(deadline) {
			panic("gave up waiting")
		}
	}
}

func untilBlocked(goroutines int) {
	until(func() bool {
		blocked := 0
		for _, trace := range lockcheck.Dump() {
			if !trace.Running() && strings.Contains(string(trace), "lockcheck.(*State).") {
				blocked++
			}
		}
		return blocked == goroutines
	})
}

func only(t *testing.T, all []lockorder.Violation, kind lockorder.Kind) string {
	t.Helper()
	require.Len(t, all, 1)
	require.Equal(t, kind, all[0].Kind)
	assert.NotContains(t, all[0].Error(), "Disown")
	return all[0].Error()
}

func TestOrderCountsOnceItsHolderUnlocks(t *testing.T) {
	var a lockorder.RWMutex
	for _, held := range []sync.Locker{&a, a.RLocker()} {
		got := commandRulesWith(t, time.Hour)
		var b lockorder.Mutex
		nest(&b, &a)
		held.Lock()
		nest(&b)
		assert.Empty(t, got())
		held.Unlock()
		only(t, got(), lockorder.Inversion)
	}
}

func TestOrderFromAHandedOverLockDoesNotCount(t *testing.T) {
	got := commandRulesWith(t, time.Hour)
	var a lockorder.RWMutex
	var b lockorder.Mutex
	nest(&b, &a)
	for _, held := range []sync.Locker{&a, a.RLocker()} {
		held.Lock()
		nest(&b)
		elsewhere(held.Unlock)
		nest(held) // on the same record of a hold
	}
	lockcheck.EndTest()
	assert.Empty(t, got())
}

func TestOrderFromALockStillHeldCountsAsTheTestEnds(t *testing.T) {
	for _, exits := range []bool{false, true} {
		got := commandRulesWith(t, time.Hour)
		var a, b lockorder.Mutex
		nest(&b, &a)
		if hold := func() { a.Lock(); nest(&b) }; exits {
			elsewhere(hold)
			for range 50 {
				elsewhere(func() { nest(&b) }) // takes over its record
			}
		} else {
			hold()
		}
		assert.Empty(t, got())
		lockcheck.EndTest()
		only(t, got(), lockorder.Inversion)
		a.Unlock()
	}
}

func TestDeferredOrderIsNotRecordedAgain(t *testing.T) {
	commandRulesWith(t, time.Hour)
	var long, a, b lockorder.Mutex
	long.Lock()
	defer long.Unlock()
	use := func() {
		a.Lock()
		b.Lock()
		a.Unlock()
		b.Unlock()
	}
	base := testing.AllocsPerRun(10, func() { a.TryLock(); b.TryLock(); b.Unlock(); a.Unlock() })
	assert.Equal(t, base, testing.AllocsPerRun(10, use))
}

func TestDeferredOrderSeenWithoutItsGateCounts(t *testing.T) {
	got := commandRulesWith(t, time.Hour)
	var gate, a, b lockorder.Mutex
	nest(&gate, &b, &a)
	gate.Lock()
	a.Lock()
	nest(&b)
	gate.Unlock()
	nest(&b)
	a.Unlock()
	only(t, got(), lockorder.Inversion)
}

func TestOneHoldDefersOnlySoManyOrders(t *testing.T) {
	got := commandRulesWith(t, time.Hour)
	var long, b lockorder.Mutex
	nest(&b, &long)
	long.Lock()
	defer long.Unlock()
	nest(&b)
	for range 1024 {
		nest(new(lockorder.Mutex))
	}
	only(t, got(), lockorder.Inversion)
}

func TestRelockThatAnotherGoroutineEndsIsNotReported(t *testing.T) {
	got := commandRulesWith(t, time.Hour)
	var m lockorder.Mutex
	m.Lock()
	go func() { untilBlocked(1); m.Unlock() }()
	nest(&m)
	assert.Empty(t, got())
}

func TestRelockThatLastsIsReported(t *testing.T) {
	got := commandRulesWith(t, time.Millisecond)
	var m lockorder.Mutex
	m.Lock()
	go func() { until(func() bool { return len(got()) > 0 }); m.Unlock() }()
	nest(&m)
	assert.Regexp(t, `again, for writing, at:\n  \S+nest\(\)`, only(t, got(), lockorder.Reentry))
}

func TestSecondRLockIsReportedAtOnce(t *testing.T) {
	got := commandRulesWith(t, time.Hour)
	var rw lockorder.RWMutex
	nest(rw.RLocker(), rw.RLocker())
	only(t, got(), lockorder.Reentry)
}

func TestCycleOfWaitsIsReportedOnlyIfItLasts(t *testing.T) {
	for _, hangAfter := range []time.Duration{time.Hour, time.Millisecond} {
		t.Run(hangAfter.String(), func(t *testing.T) {
			got := commandRulesWith(t, hangAfter)
			var a, b lockorder.Mutex
			var holding, done sync.WaitGroup
			holding.Add(2)
			done.Go(func() { a.Lock(); holding.Done(); holding.Wait(); nest(&b) })
			done.Go(func() { b.Lock(); holding.Done(); holding.Wait(); nest(&a); b.Unlock() })
			untilBlocked(2)
			until(func() bool { return hangAfter == time.Hour || len(got()) > 0 })
			a.Unlock()
			done.Wait()
			if hangAfter == time.Hour {
				assert.Empty(t, got())
			} else {
				only(t, got(), lockorder.Deadlock)
			}
		})
	}
}

func callback(l sync.Locker) { nest(l) }

func TestLockTakenByAGoroutineThatTheHolderWaitsForIsAnOrder(t *testing.T) {
	for name, run := range map[string]func(a, b sync.Locker){
		"started in the hold": func(a, b sync.Locker) {
			var wg lockcheck.WaitGroup
			a.Lock()
			wg.Go(func() { callback(b) })
			wg.Wait()
			a.Unlock()
		},
		"started before": func(a, b sync.Locker) {
			var wg lockcheck.WaitGroup
			wg.Go(func() { until(lockcheck.FanningOut); callback(b) })
			a.Lock()
			wg.Wait()
			a.Unlock()
		},
		"through two groups": func(a, b sync.Locker) {
			var outer, inner lockcheck.WaitGroup
			a.Lock()
			outer.Go(func() { inner.Go(func() { callback(b) }); inner.Wait() })
			outer.Wait()
			a.Unlock()
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := commandRulesWith(t, time.Hour)
			nest(new(lockorder.MutexOf[banana]), new(lockorder.MutexOf[apple]))
			run(new(lockorder.MutexOf[apple]), new(lockorder.MutexOf[banana]))
			assert.Regexp(t, `(?s)and waited for goroutine \d+ at:.*which asked for lockcheck_test.banana at:.*callback\(\)`,
				only(t, got(), lockorder.Inversion))
			assert.False(t, lockcheck.FanningOut())
		})
	}
}

func TestLockTakenOutsideTheHoldOrTheGroupIsNoOrder(t *testing.T) {
	got := commandRulesWith(t, time.Hour)
	var a, b, other lockorder.Mutex
	nest(&b, &a)

	// Another hold fans out all along, so that every goroutine remembers its locks.
	elsewhere(func() { other.Lock(); new(lockcheck.WaitGroup).Wait() })
	var wg, unrelated lockcheck.WaitGroup
	taken := make(chan struct{})
	wg.Go(func() { nest(&b); close(taken) })
	<-taken
	a.Lock()
	unrelated.Go(func() { nest(&b) })
	elsewhere(unrelated.Wait)
	wg.Wait()
	a.Unlock()

	a.Lock()
	wg.Go(func() { nest(&b) })
	a.Unlock()
	wg.Wait()
	other.Unlock()
	assert.Empty(t, got())
	assert.False(t, lockcheck.FanningOut())
}
