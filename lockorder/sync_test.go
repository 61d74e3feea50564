package lockorder_test

import (
	"context"
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder"
)

// These tests hold with checking on or off.

func TestLocksHaveEveryMethodOfSyncs(t *testing.T) {
	extra := []string{"AssertHeld", "Disown"}
	extraRW := append([]string{"AssertRHeld"}, extra...)
	for _, test := range []struct {
		ours, theirs any
		extra        []string
	}{
		{new(lockorder.Mutex), new(sync.Mutex), extra},
		{new(lockorder.MutexOf[int]), new(sync.Mutex), extra},
		{new(lockorder.RWMutex), new(sync.RWMutex), extraRW},
		{new(lockorder.RWMutexOf[int]), new(sync.RWMutex), extraRW},
	} {
		assert.ElementsMatch(t, append(methods(test.theirs), test.extra...), methods(test.ours), "%T", test.ours)
	}
}

func methods(v any) (names []string) {
	for m := range reflect.TypeOf(v).Methods() {
		names = append(names, m.Name)
	}
	return names
}

func TestLocksExclude(t *testing.T) {
	for _, l := range []sync.Locker{
		new(lockorder.Mutex), new(lockorder.MutexOf[int]), new(lockorder.RWMutex), new(lockorder.RWMutexOf[int]),
	} {
		var wg sync.WaitGroup
		count := 0
		for range 4 {
			wg.Go(func() {
				for range 200 {
					l.Lock()
					count++
					l.Unlock()
				}
			})
		}
		wg.Wait()
		assert.Equal(t, 800, count, "%T", l)
	}
}

func TestReadersShareAndKeepWritersOut(t *testing.T) {
	var rw lockorder.RWMutexOf[int]
	rw.RLock()
	require.True(t, rw.TryRLock())
	rw.RUnlock()
	assert.False(t, rw.TryLock())
	rw.RUnlock()
	require.True(t, rw.TryLock())
	assert.False(t, rw.TryRLock())
	rw.Unlock()
}

func TestSemaphoreCountsWeight(t *testing.T) {
	s := lockorder.NewSemaphore("pool", 3)
	require.NoError(t, s.Acquire(context.Background(), 2))
	assert.False(t, s.TryAcquire(2))
	assert.True(t, s.TryAcquire(1))
	s.Release(3)
	assert.True(t, s.TryAcquire(3))
	s.Release(3)
}

func TestBadArgumentsPanicWithTheReason(t *testing.T) {
	assert.PanicsWithValue(t, `lockorder: NewSemaphore("pool", -1): the size must not be negative`,
		func() { lockorder.NewSemaphore("pool", -1) })
	assert.PanicsWithValue(t, "lockorder: Before[int, int]: a class cannot come before itself", lockorder.Before[int, int])
}

func TestKindsAndBareViolationsPrint(t *testing.T) {
	assert.Equal(t, "LongWait", lockorder.LongWait.String())
	assert.Equal(t, "Kind(0)", lockorder.Kind(0).String())
	assert.Equal(t, "Kind(9)", (lockorder.Stuck + 1).String())
	assert.EqualError(t, lockorder.Violation{Kind: lockorder.Deadlock, Locks: []string{"a", "b"}}, "lockorder: Deadlock: a, b")
}
