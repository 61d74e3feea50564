//go:build !lockorder_off

package lockorder_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func TestOneOrderIsNoViolation(t *testing.T) {
	lockordertest.Check(t)
	var a, b, c lockorder.Mutex
	nest(&a, &b, &c)
	nest(&a, &c)
	elsewhere(func() { nest(&b, &c) })
	nest(&c)
	nest(&a)
}

func TestCycleOfAnyLengthIsAnInversion(t *testing.T) {
	for _, length := range []int{2, 3, 4, 100} {
		got := lockordertest.Record(t)
		locks := make([]lockorder.Mutex, length)
		for i := range length - 1 {
			nest(&locks[i], &locks[i+1])
		}
		require.Empty(t, got())
		nest(&locks[length-1], &locks[0])
		assert.Len(t, only(t, got(), lockorder.Inversion).Locks, length)
	}
}

func TestInversionIsTheShortestCycle(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, c, d, e lockorder.Mutex
	nest(&a, &e)
	nest(&e, &d)
	nest(&a, &b)
	nest(&b, &c)
	nest(&c, &d)
	nest(&d, &a)
	assert.Len(t, only(t, got(), lockorder.Inversion).Locks, 3)
}

func TestEdgesComeFromEveryHeldLock(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, c lockorder.Mutex
	nest(&a, tried{b.TryLock, b.Unlock}, &c)
	nest(&c, &a)
	assert.Len(t, only(t, got(), lockorder.Inversion).Locks, 2)
}

func TestOneMistakeUnderTwoLocksIsOneInversion(t *testing.T) {
	got := lockordertest.Record(t)
	for range 3 {
		var a lockorder.MutexOf[apple]
		var b lockorder.MutexOf[banana]
		var c lockorder.MutexOf[cherry]
		nest(&c, &a)
		nest(&a, &b, &c)
	}
	assert.Len(t, only(t, got(), lockorder.Inversion).Locks, 2)
}

func TestReleasedLockGivesNoEdge(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, c lockorder.Mutex
	a.Lock()
	b.Lock()
	a.Unlock()
	require.True(t, c.TryLock())
	b.Unlock()
	var d lockorder.Mutex
	nest(&d)
	c.Unlock()
	nest(&d, &a, &b)
	assert.Empty(t, got())
	nest(&d, &c)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestInversionIsReportedBeforeBlocking(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b lockorder.Mutex
	nest(&a, &b)
	a.Lock()
	late := start(func() { nest(&b, &a) }).blocked(inLock)
	requireOnly(t, got(), lockorder.Inversion)
	a.Unlock()
	late.wait()
}

func TestClassesShareWhatIsLearned(t *testing.T) {
	got := lockordertest.Record(t)
	var a1, a2 lockorder.MutexOf[apple]
	var b1 lockorder.RWMutexOf[banana]
	var b2 lockorder.MutexOf[banana]
	nest(&a1, &b1)
	nest(&b2, &a2)
	assert.Equal(t, []string{"lockorder_test.banana", "lockorder_test.apple"}, only(t, got(), lockorder.Inversion).Locks)
}

func TestPlainLocksShareNothing(t *testing.T) {
	lockordertest.Check(t)
	var a, b [2]lockorder.Mutex
	nest(&a[0], &b[0])
	nest(&b[1], &a[1])
}

func TestPlainLockIsOrderedAgainstAClass(t *testing.T) {
	got := lockordertest.Record(t)
	var plain lockorder.Mutex
	var a1, a2 lockorder.MutexOf[apple]
	nest(&plain, &a1)
	nest(&a2, &plain)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestTypesOfOneNameAreDifferentClasses(t *testing.T) {
	lockordertest.Check(t)
	var a lockorder.MutexOf[apple]
	var b lockorder.MutexOf[banana]
	type apple struct{}
	var other lockorder.MutexOf[apple]
	nest(&a, &b)
	nest(&b, &other)
}

func TestInstancesOfOneClassNeedACycleOfTheirOwn(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, c lockorder.MutexOf[apple]
	nest(&a, &b)
	nest(&b, &c)
	nest(&a, &c)
	require.Empty(t, got())
	nest(&c, &a)
	v := only(t, got(), lockorder.Inversion)
	assert.Regexp(t, `^lockorder_test\.apple#\d+$`, v.Locks[0])
	assert.NotEqual(t, v.Locks[0], v.Locks[1])
}

func TestReadInversionNeedsAWriterOnEachLock(t *testing.T) {
	steps := []func(a, b *lockorder.RWMutex){
		func(a, b *lockorder.RWMutex) { nest(a.RLocker(), b.RLocker()) },
		func(a, b *lockorder.RWMutex) { nest(b.RLocker(), a.RLocker()) },
		func(a, _ *lockorder.RWMutex) { nest(a) },
		func(_, b *lockorder.RWMutex) { nest(b) },
	}
	for last := range steps {
		got := lockordertest.Record(t)
		var a, b lockorder.RWMutex
		for _, step := range slices.Delete(slices.Clone(steps), last, last+1) {
			step(&a, &b)
		}
		require.Empty(t, got())
		steps[last](&a, &b)
		assert.Contains(t, only(t, got(), lockorder.Inversion).Error(), "once a writer waits between them")
	}
}

func TestAnyInstanceIsAWriterOfItsClass(t *testing.T) {
	got := lockordertest.Record(t)
	var a, a2 lockorder.RWMutexOf[apple]
	var b, b2 lockorder.RWMutexOf[banana]
	nest(&a2)
	nest(a.RLocker(), b.RLocker())
	nest(b.RLocker(), a.RLocker())
	require.Empty(t, got())
	nest(&b2)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestTryLockIsNoBlockingWriter(t *testing.T) {
	lockordertest.Check(t)
	var a, b lockorder.RWMutex
	nest(a.RLocker(), b.RLocker())
	nest(b.RLocker(), a.RLocker())
	nest(&a)
	nest(tried{b.TryLock, b.Unlock})
}

func TestGateHidesACycleUntilSeenWithoutIt(t *testing.T) {
	for name, ungated := range map[string]func(gate *lockorder.RWMutex, a, b sync.Locker){
		"no gate":      func(_ *lockorder.RWMutex, a, b sync.Locker) { nest(a, b) },
		"another gate": func(_ *lockorder.RWMutex, a, b sync.Locker) { nest(new(lockorder.Mutex), a, b) },
		"read gate":    func(gate *lockorder.RWMutex, a, b sync.Locker) { nest(gate.RLocker(), a, b) },
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			var gate lockorder.RWMutex
			var a, b lockorder.Mutex
			for range 2 {
				nest(&gate, &a, &b)
				nest(gate.RLocker(), &b, &a)
			}
			require.Empty(t, got())
			ungated(&gate, &a, &b)
			requireOnly(t, got(), lockorder.Inversion)
		})
	}
}

func TestGateOverTwoEdgesHidesALongerCycle(t *testing.T) {
	got := lockordertest.Record(t)
	var gate, a, b, c, d lockorder.Mutex
	nest(&gate, &a, &b)
	nest(&gate, &b, &c)
	nest(&c, &a)
	require.Empty(t, got())

	// A longer way round that avoids the gate is still found.
	nest(&b, &d)
	nest(&d, &c)
	assert.Len(t, only(t, got(), lockorder.Inversion).Locks, 4)
}

func TestGateIsAnInstanceNotAClass(t *testing.T) {
	got := lockordertest.Record(t)
	var gate1, gate2 lockorder.MutexOf[cherry]
	var a lockorder.MutexOf[apple]
	var b lockorder.MutexOf[banana]
	nest(&gate1, &a, &b)
	nest(&gate1, &b, &a)
	require.Empty(t, got())
	nest(&gate2, &b, &a)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestParentAndChildAroundAnotherLockOverReportOnlyAsAClass(t *testing.T) {
	got := lockordertest.Record(t)
	var parent, between, child lockorder.Mutex
	nest(&parent, &between, &child)
	require.Empty(t, got())

	var classedParent, classedChild lockorder.MutexOf[apple]
	nest(&classedParent, &between, &classedChild)
	requireOnly(t, got(), lockorder.Inversion)
}

func TestTryLockClosesNoCycleButCountsAsHeld(t *testing.T) {
	for name, try := range map[string]func(*lockorder.RWMutex) sync.Locker{
		"TryLock":  func(m *lockorder.RWMutex) sync.Locker { return tried{m.TryLock, m.Unlock} },
		"TryRLock": func(m *lockorder.RWMutex) sync.Locker { return tried{m.TryRLock, m.RUnlock} },
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			var a, b lockorder.RWMutex
			nest(&a, &b)
			nest(&b, try(&a))
			require.Empty(t, got())
			nest(try(&b), &a)
			requireOnly(t, got(), lockorder.Inversion)
		})
	}
}

func TestFailedTryLockHoldsNothing(t *testing.T) {
	lockordertest.Check(t)
	var m lockorder.Mutex
	var rw lockorder.RWMutex
	m.Lock()
	rw.Lock()
	assert.False(t, m.TryLock() || rw.TryLock() || rw.TryRLock(), "and is no re-entry")
	elsewhere(func() {
		assert.False(t, m.TryLock() || rw.TryLock() || rw.TryRLock())
		lockorder.AssertNoneHeld("test")
	})
	rw.Unlock()
	m.Unlock()
}

func TestCondWaitRelocksLikeAnyAcquisition(t *testing.T) {
	got := lockordertest.Record(t)
	var mu, inner lockorder.Mutex
	cond := sync.NewCond(&mu)
	wait := func() string {
		go under(&mu, cond.Signal)
		at := nextLine()
		cond.Wait()
		return at
	}
	mu.Lock()
	wait()
	mu.AssertHeld()
	require.Empty(t, got())

	inner.Lock()
	at := wait()
	inner.Unlock()
	mu.Unlock()
	assert.Contains(t, only(t, got(), lockorder.Inversion).Error(), at)
}

type (
	first  struct{}
	second struct{}
	third  struct{}
)

func init() {
	lockorder.Before[first, second]()
	lockorder.Before[second, third]()
}

func TestDeclaredOrderNeedsOnlyTheWrongAcquisition(t *testing.T) {
	var gate lockorder.Mutex
	var a lockorder.RWMutexOf[first]
	var b lockorder.RWMutexOf[second]
	var c lockorder.MutexOf[third]
	for name, wrong := range map[string][]sync.Locker{
		"direct":     {&b, &a},
		"transitive": {&c, &a},
		"readers":    {b.RLocker(), a.RLocker()},
		"gated":      {&gate, &b, &a},
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			nest(wrong...)
			assert.Contains(t, only(t, got(), lockorder.Inversion).Error(), "is declared to come before")
		})
	}
	lockordertest.Check(t)
	nest(&a, &b, &c)
}

func TestDeclaringAgainstWhatWasSeenIsAnInversion(t *testing.T) {
	type early struct{}
	type late struct{}
	got := lockordertest.Record(t)
	nest(new(lockorder.MutexOf[late]), new(lockorder.MutexOf[early]))
	lockorder.Before[early, late]()
	requireOnly(t, got(), lockorder.Inversion)
}

// A goroutine keeps notes of the pairs that it takes often.
func TestFamiliarPairIsCheckedAgainWhenAnythingDiffers(t *testing.T) {
	var a, b, c lockorder.RWMutex
	for name, test := range map[string]struct{ familiar, changed, reverse []sync.Locker }{
		"in the next test": {nil, []sync.Locker{&a, &b}, []sync.Locker{&b, &a}},
		"outer lock":       {[]sync.Locker{&c, &b}, []sync.Locker{&a, &b}, []sync.Locker{&b, &a}},
		"outer mode":       {[]sync.Locker{tried{a.TryRLock, a.RUnlock}, &b}, []sync.Locker{tried{a.TryLock, a.Unlock}, &b}, []sync.Locker{&b, a.RLocker()}},
		"inner mode":       {[]sync.Locker{&a, b.RLocker()}, []sync.Locker{&a, &b}, []sync.Locker{b.RLocker(), &a}},
	} {
		t.Run(name, func(t *testing.T) {
			lockordertest.Record(t)
			for range 3 {
				nest(test.changed...)
			}
			got := lockordertest.Record(t)
			for range 3 {
				nest(test.familiar...)
			}
			nest(test.reverse...)
			require.Empty(t, got())
			nest(test.changed...)
			requireOnly(t, got(), lockorder.Inversion)
		})
	}
}
