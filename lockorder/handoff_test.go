//go:build !lockorder_off

package lockorder_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// A way is one of the ways to hold a lock.
type way struct {
	sync.Locker
	assert, disown func()
}

func eachWay(t *testing.T, test func(t *testing.T, l way)) {
	var m lockorder.Mutex
	var mo lockorder.MutexOf[apple]
	var w, r lockorder.RWMutex
	var wo, ro lockorder.RWMutexOf[apple]
	for name, l := range map[string]way{
		"Mutex":           {&m, m.AssertHeld, m.Disown},
		"MutexOf":         {&mo, mo.AssertHeld, mo.Disown},
		"RWMutex write":   {&w, w.AssertHeld, w.Disown},
		"RWMutex read":    {r.RLocker(), r.AssertRHeld, r.Disown},
		"RWMutexOf write": {&wo, wo.AssertHeld, wo.Disown},
		"RWMutexOf read":  {ro.RLocker(), ro.AssertRHeld, ro.Disown},
	} {
		t.Run(name, func(t *testing.T) { test(t, l) })
	}
}

func TestAnotherGoroutineMayUnlock(t *testing.T) {
	eachWay(t, func(t *testing.T, l way) {
		lockordertest.Check(t)
		for range 3 {
			l.Lock()
			l.assert()
			elsewhere(l.Unlock)
			lockorder.AssertNoneHeld("test")
		}
		for range 3 {
			elsewhere(l.Lock)
			elsewhere(func() { lockorder.AssertNoneHeld("a goroutine that may reuse the slot") })
			l.Unlock()
		}
	})
}

func TestLockIsItsLockersUntilUnlockedOrDisowned(t *testing.T) {
	eachWay(t, func(t *testing.T, l way) {
		got := lockordertest.Record(t)
		var other lockorder.Mutex
		l.Lock()
		l.disown()
		nest(&other)
		lockorder.AssertNoneHeld("test")
		elsewhere(func() {
			l.assert()
			l.Unlock()
		})
		nest(&other, l)
		require.Empty(t, got())

		l.Lock()
		lockorder.AssertNoneHeld("test")
		elsewhere(l.Unlock)
		requireOnly(t, got(), lockorder.Held)
	})
}

func TestDisownedLockMayBeAskedForAgain(t *testing.T) {
	lockordertest.Check(t)
	var m lockorder.Mutex
	owner := start(func() {
		m.Lock()
		m.Disown()
		nest(&m)
	}).blocked(inLock)
	m.Unlock()
	owner.wait()
}

func TestReaderHandoffAmongOtherReadersRaisesNoAlarm(t *testing.T) {
	got := lockordertest.Record(t)
	var rw lockorder.RWMutex
	var other lockorder.Mutex
	holding, release := make(chan struct{}), make(chan struct{})
	reader := start(func() {
		under(rw.RLocker(), func() {
			close(holding)
			<-release
			nest(&other)
			rw.AssertRHeld()
		})
	})
	<-holding
	rw.RLock()
	elsewhere(rw.RUnlock)
	nest(rw.RLocker())
	close(release)
	reader.wait()
	require.Empty(t, got())

	nest(rw.RLocker(), rw.RLocker())
	requireOnly(t, got(), lockorder.Reentry) // the lock is still checked
}

func TestDisownedReadLeavesOtherReadersCounted(t *testing.T) {
	got := lockordertest.Record(t)
	var rw lockorder.RWMutex
	under(rw.RLocker(), func() {
		elsewhere(func() {
			rw.RLock()
			rw.Disown()
		})
		elsewhere(rw.RUnlock)
		lockorder.AssertNoneHeld("test")
	})
	requireOnly(t, got(), lockorder.Held)
}

func TestAssertingWhatIsNotHeld(t *testing.T) {
	for name, misuse := range map[string]func(l way){
		"never locked":    func(l way) { l.assert() },
		"unlocked":        func(l way) { nest(l); l.assert() },
		"another's":       func(l way) { under(l, func() { elsewhere(l.assert) }) },
		"unlocked for it": func(l way) { l.Lock(); elsewhere(l.Unlock); l.assert() },
		"disowned":        func(l way) { under(l, func() { l.disown(); l.assert() }) },
		"Disown":          func(l way) { l.disown() },
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(t *testing.T, l way) {
				got := lockordertest.Record(t)
				misuse(l)
				requireOnly(t, got(), lockorder.NotHeld)
			})
		})
	}
}

func TestWriteHoldSatisfiesAssertRHeldButNotTheReverse(t *testing.T) {
	got := lockordertest.Record(t)
	var rw lockorder.RWMutex
	under(&rw, rw.AssertRHeld)
	require.Empty(t, got())
	under(rw.RLocker(), rw.AssertHeld)
	requireOnly(t, got(), lockorder.NotHeld)
}

func TestAssertionsAreReportedOncePerCallSite(t *testing.T) {
	got := lockordertest.Record(t)
	var held, free lockorder.Mutex
	under(&held, func() {
		for range 3 {
			free.AssertHeld()
			free.AssertHeld()
			lockorder.AssertNoneHeld("test")
			lockorder.AssertNoneHeld("test")
		}
	})
	assert.Equal(t, []lockorder.Kind{lockorder.NotHeld, lockorder.NotHeld, lockorder.Held, lockorder.Held}, kinds(got()))
}

func TestHeldNamesEveryLockAndWhereItWasTaken(t *testing.T) {
	got := lockordertest.Record(t)
	var a lockorder.MutexOf[apple]
	var b lockorder.RWMutexOf[banana]
	atA := nextLine()
	a.Lock()
	atB := nextLine()
	b.RLock()
	lockorder.AssertNoneHeld("sending")
	b.RUnlock()
	a.Unlock()
	v := only(t, got(), lockorder.Held)
	assert.Equal(t, []string{"lockorder_test.apple", "lockorder_test.banana"}, v.Locks)
	for _, want := range []string{`"sending"`, atA, atB} {
		assert.Contains(t, v.Error(), want)
	}
}

// An RUnlock by a goroutine that never locked could be anybody's, so it must not
// be put down to some other reader that the checker has lost sight of.
func TestReaderHandoffIsNotMistakenForAnotherReaders(t *testing.T) {
	handOver := func(rw *lockorder.RWMutex) {
		rw.RLock()
		elsewhere(rw.RUnlock)
		lockorder.AssertNoneHeld("test")
	}
	t.Run("that took another lock meanwhile", func(t *testing.T) {
		got := lockordertest.Record(t)
		var rw lockorder.RWMutex
		var other lockorder.Mutex
		step := make(chan struct{})
		reader := start(func() {
			under(rw.RLocker(), func() {
				step <- struct{}{}
				<-step
				nest(&other)
				step <- struct{}{}
				<-step
			})
		})
		<-step
		handOver(&rw)
		step <- struct{}{}
		<-step
		handOver(&rw)
		handOver(&rw)
		rw.RLock()
		step <- struct{}{}
		reader.wait()
		require.Empty(t, got())

		nest(rw.RLocker())
		requireOnly(t, got(), lockorder.Reentry) // the other's own RUnlock left this hold counted
		rw.RUnlock()
	})
	t.Run("that has exited", func(t *testing.T) {
		lockordertest.Check(t)
		var rw lockorder.RWMutex
		elsewhere(rw.RLock)
		for range 10 { // one of these takes over its slot
			elsewhere(func() { lockorder.AssertNoneHeld("test") })
		}
		handOver(&rw)
		rw.RUnlock()
	})
}
