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

func TestAskingForAHeldLockIsReentry(t *testing.T) {
	var m, between lockorder.Mutex
	var classed lockorder.MutexOf[apple]
	var rw lockorder.RWMutex
	var classedRW lockorder.RWMutexOf[banana]
	for name, locks := range map[string][]sync.Locker{
		"relock":         {&m, &m},
		"classed relock": {&classed, &classed},
		"under another":  {&m, &between, &m},
		"after TryLock":  {tried{m.TryLock, m.Unlock}, &m},
		"write relock":   {&rw, &rw},
		"upgrade":        {rw.RLocker(), &rw},
		"downgrade":      {&rw, rw.RLocker()},
		"read twice":     {rw.RLocker(), rw.RLocker()},
		"classed read":   {classedRW.RLocker(), classedRW.RLocker()},
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			panicOn(t, lockorder.Reentry)
			require.Panics(t, func() { nest(locks...) })
			lockorder.AssertNoneHeld("test")
			nest(locks[0])
			requireOnly(t, got(), lockorder.Reentry)
		})
	}
}

func TestReentryIsReportedOncePerCallSite(t *testing.T) {
	got := lockordertest.Record(t)
	for range 3 {
		var rw lockorder.RWMutexOf[apple]
		rw.RLock()
		rw.RLock()
		rw.RLock()
		for range 3 {
			rw.RUnlock()
		}
	}
	lockorder.AssertNoneHeld("test")
	assert.Equal(t, []lockorder.Kind{lockorder.Reentry, lockorder.Reentry}, kinds(got()))
}

func TestRelockStillWaitsForAnotherGoroutineToUnlock(t *testing.T) {
	got := lockordertest.Record(t)
	var m lockorder.Mutex
	twice := start(func() {
		m.Lock()
		nest(&m)
	}).blocked(inLock)
	m.Unlock()
	twice.wait()
	requireOnly(t, got(), lockorder.Reentry)
}

func TestReadersOnDifferentGoroutinesAreNoReentry(t *testing.T) {
	lockordertest.Check(t)
	var rw lockorder.RWMutex
	under(rw.RLocker(), func() { elsewhere(func() { nest(rw.RLocker()) }) })
}

func TestAHarmlessReentryDoesNotHideOneThatHangs(t *testing.T) {
	got := lockordertest.Record(t)
	var rw lockorder.RWMutex
	reader := func() { nest(rw.RLocker()) }
	under(rw.RLocker(), reader)
	panicOn(t, lockorder.Reentry)
	rw.Lock()
	defer rw.Unlock()
	assert.Panics(t, reader)
	assert.Equal(t, []lockorder.Kind{lockorder.Reentry, lockorder.Reentry}, kinds(got()))
}
