//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func TestCheckerKeepsNoObjectAlive(t *testing.T) {
	lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	var outer, inner lockorder.Mutex
	uses := map[string]func(s *server){
		"nested":     func(s *server) { nest(&outer, &s.mu, &inner) },
		"inverted":   func(s *server) { nest(&s.mu, &outer) },
		"still held": func(s *server) { elsewhere(s.mu.Lock) },
		"waited for": func(s *server) { ring(&s.mu, &inner) },
		"deadlocked with its catacomb": func(s *server) {
			require.NoError(t, catacomb.Invoke(quiet(t), catacomb.Plan{Name: "s", Site: &s.Catacomb, Work: s.loop}))
			start(func() { _ = s.stop() }).wait()
			_ = s.Wait()
		},
	}
	for name, use := range uses {
		t.Log(name)
		s := new(server)
		use(s)
		gone := weak.Make(s)
		until(func() bool {
			runtime.GC()
			return gone.Value() == nil
		})
	}
}

func TestOrderBetweenLiveLocksSurvivesCollection(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, c lockorder.Mutex
	nest(&a, &b)
	nest(&b, &c)
	for range 100 {
		nest(&a, new(lockorder.Mutex), &b)
	}
	for range 3 {
		runtime.GC()
	}
	nest(&c, &a)
	assert.Len(t, only(t, got(), lockorder.Inversion).Locks, 3)
	runtime.KeepAlive(&b)
}

func TestZeroingAMutexForgetsItsOrder(t *testing.T) {
	lockordertest.Check(t)
	var global lockorder.Mutex
	var pooled struct {
		mu lockorder.Mutex
		rw lockorder.RWMutex
	}
	nest(&global, &pooled.mu, &pooled.rw)
	pooled.mu, pooled.rw = lockorder.Mutex{}, lockorder.RWMutex{}
	nest(&pooled.rw, &pooled.mu, &global)
}

// Vet does not see the copies that append and copy make.
func TestCopyOfAnUnlockedMutexIsAnotherLock(t *testing.T) {
	lockordertest.Check(t)
	locks := make([]lockorder.Mutex, 2)
	nest(&locks[0])
	copy(locks[1:], locks)
	nest(&locks[0], &locks[1])
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestDeadLocksLeaveNothingBehind(t *testing.T) {
	const count = 2000 // at a few hundred bytes each, if they were kept
	var outer, inner lockorder.Mutex
	for name, churn := range map[string]func(locks []lockorder.Mutex){
		"between long-lived locks": func(locks []lockorder.Mutex) {
			for i := range locks {
				nest(&outer, &locks[i], &inner)
			}
		},
		"older than a long-lived lock": func(locks []lockorder.Mutex) {
			for i := range locks {
				nest(&locks[i])
			}
			outer = lockorder.Mutex{}
			for i := range locks {
				nest(&outer, &locks[i])
			}
		},
		"hand over hand": func(locks []lockorder.Mutex) {
			for i := range locks[1:] {
				nest(&locks[i], &locks[i+1])
			}
			inner = lockorder.Mutex{}
			nest(&locks[count-1], &inner)
		},
	} {
		t.Log(name)
		before := liveHeap()
		churn(make([]lockorder.Mutex, count))
		until(func() bool { return liveHeap()-before < 50*count })
	}
	nest(&outer)
	nest(&inner)
}

func TestKnownOrdersDoNotAllocate(t *testing.T) {
	if !goruntime.Fast {
		t.Skip("the portable caller lookup allocates")
	}
	lockordertest.Check(t)
	var m lockorder.Mutex
	var rw lockorder.RWMutex
	var a1, a2 lockorder.MutexOf[apple]
	s := lockorder.NewSemaphore("pool", 2)
	var own, other hook.Group
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		hook.Locks.Join(&own)
		hook.Locks.Await(&other)
		hook.Locks.Resume()
		m.Lock()
		rw.RLock()
		_ = s.Acquire(context.Background(), 1)
		a1.Lock()
		a2.Lock()
		a2.AssertHeld()
		rw.AssertRHeld()
		a2.Unlock()
		a1.Unlock()
		s.Release(1)
		rw.RUnlock()
		m.Unlock()
		lockorder.AssertNoneHeld("test")
		hook.Locks.Leave()
	}))
}
