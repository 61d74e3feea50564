//go:build !lockorder_off

package lockorder_test

import (
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// overstay waits for l until that is reported, and then calls release.
func overstay(t *testing.T, l sync.Locker, release func()) string {
	t.Helper()
	got := lockordertest.Record(t)
	defer lockorder.SetLongWait(time.Millisecond)()
	waiter := start(func() { nest(l) })
	until(func() bool { return len(got()) > 0 })
	release()
	waiter.wait()
	return only(t, got(), lockorder.LongWait).Error()
}

func dawdle(until chan struct{}) { <-until }

func TestLongWaitShowsTheHolderThenAndNow(t *testing.T) {
	var m lockorder.Mutex
	at, release := make(chan string, 1), make(chan struct{})
	holder := start(func() {
		at <- nextLine()
		m.Lock()
		dawdle(release)
		m.Unlock()
	}).blocked("dawdle")
	report := overstay(t, &m, func() { close(release) })
	holder.wait()
	assert.Contains(t, report, <-at)
	assert.Regexp(t, `and is now at:\n  \S+dawdle\(\)`, report)
	assert.Regexp(t, `waits for Mutex#\d+ \(longwait_test.go:\d+\) at:\n  \S+nest\(\)`, report)
}

func TestLongWaitShowsEveryReader(t *testing.T) {
	var rw lockorder.RWMutex
	release := make(chan struct{})
	for range 2 {
		defer start(func() { under(rw.RLocker(), func() { dawdle(release) }) }).blocked("dawdle").wait()
	}
	elsewhere(rw.RLock)
	elsewhere(func() { rw.RLock(); rw.Disown() })
	report := overstay(t, &rw, func() {
		close(release)
		rw.RUnlock()
		rw.RUnlock()
	})
	assert.Equal(t, 2, strings.Count(report, "dawdle()"), report)
	assert.Equal(t, 2, strings.Count(report, "and has exited."), report)
	assert.Equal(t, 1, strings.Count(report, "has disowned"), report)
}

func TestLongWaitSaysThatTheHolderHasExited(t *testing.T) {
	var rw lockorder.RWMutex
	elsewhere(rw.Lock)
	assert.Contains(t, overstay(t, rw.RLocker(), rw.Unlock), "and has exited.")
}

func TestLongWaitIsInRealTimeInABubble(t *testing.T) {
	if runtime.GOOS == "js" {
		t.Skip("no real clock in a bubble")
	}
	synctest.Test(t, func(t *testing.T) {
		var m lockorder.Mutex
		began := time.Now()
		m.Lock()
		overstay(t, &m, m.Unlock)
		assert.Zero(t, time.Since(began))
	})
}

func TestShortOrUntimedWaitIsNoLongWait(t *testing.T) {
	lockordertest.Check(t)
	defer lockorder.SetLongWait(time.Nanosecond)()
	for _, limit := range []time.Duration{0, -1, time.Hour, math.MaxInt64} {
		restore := lockorder.SetLongWait(limit)
		var m lockorder.Mutex
		m.Lock()
		waiter := start(func() { nest(&m) }).blocked(inLock)
		m.Unlock()
		waiter.wait()
		restore()
	}
}

func TestLocksContendInsideAndOutsideBubbles(t *testing.T) {
	lockordertest.Check(t)
	var outer, inner lockorder.Mutex
	contend := func() {
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 5 {
					nest(&outer, yield{}, &inner)
				}
			})
		}
		wg.Wait()
	}
	for range 5 {
		contend()
		synctest.Test(t, func(*testing.T) { contend() })
	}
}

func TestInversionAndDeadlockAcrossABubble(t *testing.T) {
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	var a, b lockorder.Mutex
	nest(&a, &b)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(5 * time.Hour)
		nest(&b, &a)
		requireOnly(t, got(), lockorder.Inversion)
		assert.Equal(t, 1, ring(&a, &b))
	})
}

func TestWaitLeftBehindByOneTestDoesNotFailTheNext(t *testing.T) {
	var left, other lockorder.Mutex
	left.Lock()
	other.Lock()
	const limit = 50 * time.Millisecond
	defer lockorder.SetLongWait(limit)()
	end := isolate()
	straggler := start(func() { nest(&left) }).blocked(inLock)
	end()

	// A wait that began later has passed the limit, so the straggler's has too.
	got := lockordertest.Record(t)
	lockorder.SetLongWait(limit + limit/2)
	witness := start(func() { guilty(&other) })
	until(func() bool { return len(got()) > 0 })
	left.Unlock()
	other.Unlock()
	straggler.wait()
	witness.wait()
	assert.Contains(t, only(t, got(), lockorder.LongWait).Error(), ".guilty()")
}

// A poller for each wait would take a thread each, and starve the test.
func TestWaitsInABubbleShareOnePoller(t *testing.T) {
	if runtime.GOOS == "js" {
		t.Skip("no real clock in a bubble")
	}
	lockordertest.Check(t)
	synctest.Test(t, func(*testing.T) {
		var m lockorder.Mutex
		var waiters []*task
		m.Lock()
		for range 5 {
			waiters = append(waiters, start(func() { nest(&m) }).blocked(inLock))
		}
		pollers := 0
		for _, trace := range lockcheck.Dump() {
			if strings.Contains(string(trace), "created by github.com/sexton/sexton/internal/lockcheck.(*request).poll") {
				pollers++
			}
		}
		m.Unlock()
		for _, k := range waiters {
			k.wait()
		}
		assert.Equal(t, 1, pollers)
	})
}

func TestWaitInOneBubbleDoesNotStopAnothersClock(t *testing.T) {
	lockordertest.Check(t)
	var first, second lockorder.Mutex
	first.Lock()
	second.Lock()
	bubble := func(m sync.Locker) *task {
		var id atomic.Int64
		k := start(func() {
			synctest.Test(t, func(*testing.T) {
				id.Store(goruntime.ID())
				nest(m)
				time.Sleep(time.Hour)
			})
		})
		until(func() bool { return id.Load() != 0 })
		(&task{id: id.Load()}).blocked(inLock)
		return k
	}
	early, late := bubble(&first), bubble(&second)
	first.Unlock()
	assert.Nil(t, early.wait())
	second.Unlock()
	assert.Nil(t, late.wait())
}

func TestLongestLimitIsNotReachedInABubble(t *testing.T) {
	lockordertest.Check(t)
	defer lockorder.SetLongWait(math.MaxInt64)()
	synctest.Test(t, func(*testing.T) {
		var m lockorder.Mutex
		m.Lock()
		waiter := start(func() { nest(&m) }).blocked(inLock)
		goruntime.RealSleep(20 * time.Millisecond) // for the poller to look
		m.Unlock()
		waiter.wait()
	})
}

func TestEachHangIsALongWaitAtABoundedRate(t *testing.T) {
	const limit = 20 * time.Millisecond
	var plain lockorder.Mutex
	for name, next := range map[string]func() sync.Locker{
		"one lock":  func() sync.Locker { return &plain },
		"one class": func() sync.Locker { return new(lockorder.MutexOf[apple]) },
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			defer lockorder.SetLongWait(limit)()
			for want := 1; want <= 3; want++ {
				m := next()
				m.Lock()
				waiter := start(func() { nest(m) })
				until(func() bool { return len(got()) == want })
				m.Unlock()
				waiter.wait()
			}
		})
	}

	got := lockordertest.Record(t)
	defer lockorder.SetLongWait(limit)()
	locks := make([]lockorder.MutexOf[apple], 3)
	for i := range locks {
		locks[i].Lock()
		for range 4 {
			defer start(func() { nest(&locks[i]) }).wait()
		}
		defer locks[i].Unlock()
	}
	until(func() bool { return len(got()) >= len(locks) })

	// A wait that began later has passed a longer limit, so the rest have had their turn.
	lockorder.SetLongWait(5 * limit)
	plain.Lock()
	defer start(func() { guilty(&plain) }).wait()
	defer plain.Unlock()
	until(func() bool { return len(got()) > len(locks) })
	all := got()
	assert.Len(t, all, len(locks)+1, "one for each hold")
	assert.Contains(t, all[len(locks)].Error(), ".guilty()")
	assert.Greater(t, all[2].Time.Sub(all[0].Time), limit)
}

func TestDefaultLogRepeatsALongWait(t *testing.T) {
	l := defaultHandler(t)
	defer lockorder.SetLongWait(20 * time.Millisecond)()
	var m lockorder.Mutex
	for range 2 {
		m.Lock()
		waiter := start(func() { nest(&m) })
		assert.Contains(t, <-l.entries, "LongWait")
		until(func() bool { return !dumpHas("logOnce") })
		m.Unlock()
		waiter.wait()
	}
}
