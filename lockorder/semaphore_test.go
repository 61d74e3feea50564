//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// slots is a Locker for a weight of a semaphore.
type slots struct {
	*lockorder.Semaphore
	n int64
}

func (s slots) Unlock() { s.Release(s.n) }
func (s slots) Lock() {
	if err := s.Acquire(context.Background(), s.n); err != nil {
		panic(err)
	}
}

func TestSemaphoreIsNeverReentry(t *testing.T) {
	lockordertest.Check(t)
	s := lockorder.NewSemaphore("pool", 3)
	nest(slots{s, 1}, slots{s, 2})
	lockorder.AssertNoneHeld("test")
}

func TestSemaphoreIsNeverLongWait(t *testing.T) {
	lockordertest.Check(t)
	defer lockorder.SetLongWait(time.Nanosecond)()
	synctest.Test(t, func(t *testing.T) {
		s := lockorder.NewSemaphore("pool", 1)
		go under(slots{s, 1}, func() { time.Sleep(time.Hour) })
		synctest.Wait()
		nest(new(lockorder.Mutex), slots{s, 1})
	})
}

func TestSemaphoreIsAGateOnlyAtFullWeight(t *testing.T) {
	got := lockordertest.Record(t)
	s := lockorder.NewSemaphore("pool", 2)
	var a, b lockorder.Mutex
	nest(slots{s, 2}, &a, &b)
	nest(slots{s, 1}, slots{s, 1}, &b, &a)
	require.Empty(t, got())
	nest(slots{s, 1}, &b, &a)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestTryAcquireClosesNoCycleButCountsAsHeld(t *testing.T) {
	got := lockordertest.Record(t)
	s := lockorder.NewSemaphore("pool", 1)
	try := tried{func() bool { return s.TryAcquire(1) }, func() { s.Release(1) }}
	var m lockorder.Mutex
	nest(try, &m)
	nest(&m, try)
	require.Empty(t, got())
	nest(&m, slots{s, 1})
	requireOnly(t, got(), lockorder.Inversion)
}

func TestSemaphoreReleasedByAnotherIsUnordered(t *testing.T) {
	lockordertest.Check(t)
	one := slots{lockorder.NewSemaphore("pool", 2), 1}
	var a, b lockorder.Mutex
	nest(&a, one)
	nest(one, &b)
	one.Lock()
	elsewhere(one.Unlock)
	lockorder.AssertNoneHeld("test")
	nest(one, &a)
	nest(&b, &a) // would close a cycle through the earlier orders
}

func TestDispatchersThatFillASemaphoreAreNoDeadlock(t *testing.T) {
	lockordertest.Check(t)
	one := slots{lockorder.NewSemaphore("pool", 2), 1}
	again := make(chan struct{})
	dispatch := func() {
		one.Lock()
		<-again
		one.Lock()
	}
	a, b := start(dispatch).blocked("[chan receive"), start(dispatch).blocked("[chan receive")
	close(again)
	a.blocked(inAcquire)
	b.blocked(inAcquire)
	one.Release(2)
	a.wait()
	b.wait()
	one.Release(2)
}

func TestFailedAcquireHoldsNothing(t *testing.T) {
	lockordertest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		s := lockorder.NewSemaphore("pool", 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, s.Acquire(ctx, 2), context.DeadlineExceeded)
		require.ErrorIs(t, s.Acquire(ctx, 1), context.DeadlineExceeded)
		assert.False(t, s.TryAcquire(2))
		lockorder.AssertNoneHeld("test")
		assert.True(t, s.TryAcquire(1))
		s.Release(1)
	})
}

func TestSemaphoreMisusePanics(t *testing.T) {
	lockordertest.Check(t)
	assert.Panics(t, func() { lockorder.NewSemaphore("pool", 1).Release(1) })
	assert.PanicsWithValue(t, "lockorder: a Semaphore must be made by NewSemaphore",
		func() { new(lockorder.Semaphore).TryAcquire(1) })
}

func TestCancelledAcquireIsPartOfNoDeadlock(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // the waiter is woken, but has yet to run
	got := lockordertest.Record(t)
	for range 10 {
		one := slots{lockorder.NewSemaphore("pool", 1), 1}
		var m lockorder.Mutex
		ctx, cancel := context.WithCancel(t.Context())
		one.Lock()
		waiter := start(func() {
			under(&m, func() { assert.ErrorIs(t, one.Acquire(ctx, 1), context.Canceled) })
		}).blocked(inAcquire)
		cancel()
		nest(&m)
		one.Unlock()
		waiter.wait()
	}
	assert.Empty(t, ofKind(got(), lockorder.Deadlock))
}

func TestRingOfSemaphoresIsADeadlock(t *testing.T) {
	lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	for range 10 {
		require.Equal(t, 1, ring(slots{lockorder.NewSemaphore("a", 1), 1}, slots{lockorder.NewSemaphore("b", 1), 1}))
	}
}
