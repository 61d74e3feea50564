//go:build !lockorder_off

package lockorder_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/lockcheck/graph"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func allocated(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func shards(n int) []sync.Locker {
	locks := make([]sync.Locker, n)
	for i := range locks {
		locks[i] = new(lockorder.RWMutexOf[apple])
	}
	return locks
}

func readers(locks []sync.Locker) (out []sync.Locker) {
	for _, l := range locks {
		out = append(out, l.(*lockorder.RWMutexOf[apple]).RLocker())
	}
	return out
}

func TestHoldingManyLocksTakesLinearMemory(t *testing.T) {
	lockordertest.Check(t)
	for name, use := range map[string]func(locks []sync.Locker){
		"all at once": func(locks []sync.Locker) { nest(locks...) },
		"for reading": func(locks []sync.Locker) { nest(readers(locks)...) },
		"a sliding window": func(locks []sync.Locker) {
			window := len(locks) / 4
			for i := range len(locks) + window {
				if i < len(locks) {
					locks[i].Lock()
				}
				if i >= window {
					locks[i-window].Unlock()
				}
			}
		},
	} {
		each := func(n int) float64 { return allocated(func() { use(shards(n)) }) / float64(n) }
		assert.Less(t, each(4000), 1.5*each(500), name)
		lockorder.AssertNoneHeld(name)
	}
}

func TestInversionAmongManyHeldLocksIsReportedAsOnePair(t *testing.T) {
	for _, pair := range [][2]int{{3, 9}, {3, 250}, {100, 101}, {100, 200}} {
		for _, allFirst := range []bool{true, false} {
			for _, reading := range []bool{true, false} {
				got := lockordertest.Record(t)
				locks := shards(300)
				all := locks
				if reading {
					all = readers(locks)
				}
				if allFirst {
					nest(all...)
				}
				nest(locks[pair[1]], locks[pair[0]])
				nest(all...)
				assert.Len(t, only(t, got(), lockorder.Inversion).Locks, 2, pair)
			}
		}
	}
}

func TestManyHeldLocksInAnyOrderUnderAGate(t *testing.T) {
	lockordertest.Check(t)
	var gate lockorder.Mutex
	locks := shards(100)
	for range 3 {
		under(&gate, func() { nest(locks...) })
		slices.Reverse(locks[50:])
	}
}

func TestManyHeldLocksInAnyOrderWithinOneHoldOfAGate(t *testing.T) {
	lockordertest.Check(t)
	var gate lockorder.Mutex
	locks, random := shards(120), rand.New(rand.NewPCG(1, 1))
	under(&gate, func() {
		for _, l := range locks[:80] {
			l.Lock()
			defer l.Unlock()
		}
		rest := locks[80:]
		for range 5 {
			nest(rest...)
			random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		}
	})
}

func TestManyReadLocksInAnyOrderNeedAWriter(t *testing.T) {
	lockordertest.Check(t)
	locks := readers(shards(100))
	for range 2 {
		nest(locks...)
		slices.Reverse(locks[70:])
	}
}

func TestInversionAmongManyHeldLocksOfWhichSomeAreTakenAgain(t *testing.T) {
	for _, reading := range []bool{false, true} {
		got := lockordertest.Record(t)
		locks := shards(100)
		all := locks
		if reading {
			all = readers(locks)
		}
		nest(all...)
		nest(all[:80]...)
		nest(locks[90], locks[70])
		requireOnly(t, got(), lockorder.Inversion)
	}
}

func TestReentryAndTriesAmongManyHeldLocks(t *testing.T) {
	got := lockordertest.Record(t)
	locks := shards(200)
	var tryOnly, last lockorder.Mutex
	nest(slices.Concat(readers(locks), readers(locks[150:151]))...)
	requireOnly(t, got(), lockorder.Reentry)

	got = lockordertest.Record(t)
	nest(append(slices.Clip(locks), tried{tryOnly.TryLock, tryOnly.Unlock}, &last)...)
	nest(&tryOnly, locks[150])
	require.Empty(t, got(), "a try makes no order")
	nest(&last, locks[199])
	requireOnly(t, got(), lockorder.Inversion)
}

func TestOrdersAreCappedAndWhatMattersIsKept(t *testing.T) {
	log := defaultHandler(t)
	var class lockorder.MutexOf[apple]
	var other lockorder.MutexOf[banana]
	accounts, random := make([]lockorder.Mutex, 1000), rand.New(rand.NewPCG(1, 1))
	transfer := func(times int) int64 {
		for range times {
			if i, j := random.IntN(len(accounts)), random.IntN(len(accounts)); i != j {
				nest(&accounts[min(i, j)], &accounts[max(i, j)])
			}
		}
		return liveHeap()
	}
	full := transfer(graph.MaxEdges * 6 / 5)
	nest(&class, &other)
	assert.Less(t, transfer(graph.MaxEdges*3/5)-full, int64(2<<20))

	until(func() bool { return !dumpHas("logOrderLimit") })
	if !cappedBefore {
		require.Len(t, log.entries, 1)
		assert.Contains(t, <-log.entries, "too many orders")
	}
	cappedBefore = true
	require.Empty(t, log.entries)

	defer lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == lockorder.Deadlock {
			panic(v)
		}
	})()
	nest(&other, &class)
	invert()
	assert.Len(t, lockorder.Violations(), 2, "a class's orders stay, and new ones are learned")
	assert.Equal(t, 1, ring(new(lockorder.Mutex), new(lockorder.Mutex)))
	runtime.KeepAlive(accounts)
}

var cappedBefore bool // with -count

// Each waiter holds a lock of its own, and the holder is waiting too.
func TestWaitersOnOneRWMutexTakeLinearMemory(t *testing.T) {
	lockordertest.Check(t)
	for _, holderReads := range []bool{false, true} {
		each := func(n int) float64 {
			var shared lockorder.RWMutex
			var busy lockorder.Mutex
			var held sync.Locker = &shared
			blockedIn := "\nsync.(*RWMutex)."
			if holderReads {
				held = shared.RLocker()
			}
			busy.Lock()
			defer start(func() { nest(held, &busy) }).blocked(inLock).wait()
			defer start(func() { nest(&shared) }).blocked(blockedIn).wait()
			var done sync.WaitGroup
			defer done.Wait()
			defer busy.Unlock()
			return allocated(func() {
				for i := range n {
					asking := make(chan struct{})
					done.Go(func() {
						under(new(lockorder.Mutex), func() {
							if close(asking); i%5 == 0 {
								nest(&shared)
							} else {
								nest(shared.RLocker())
							}
						})
					})
					<-asking
				}
			}) / float64(n)
		}
		assert.Less(t, each(1500), max(4000, 2*each(150)))
	}
}
