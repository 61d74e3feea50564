//go:build !lockorder_off

package lockordertest_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// Main also shows that nothing these tests commit is left in Violations.
func TestMain(m *testing.M) { catacombtest.Main(m) }

// A fakeT is a test whose failures can be looked at.
type fakeT struct {
	testing.TB
	mu       sync.Mutex
	failures []string
	cleanups []func()
}

func (t *fakeT) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }
func (t *fakeT) FailNow()         { runtime.Goexit() }
func (t *fakeT) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

func (t *fakeT) finish() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

// check runs a test under Check and returns the kinds that it failed with.
func check(t *testing.T, test func()) (kinds []string) {
	fake := &fakeT{TB: t}
	together(func() {
		defer fake.finish()
		lockordertest.Check(fake)
		test()
	})
	for _, failure := range fake.failures {
		kinds = append(kinds, strings.Split(failure, ": ")[1])
	}
	return kinds
}

func together(fs ...func()) {
	var wg sync.WaitGroup
	for _, f := range fs {
		wg.Go(f)
	}
	wg.Wait()
}

func nest(locks ...sync.Locker) {
	for _, l := range locks {
		l.Lock()
		defer l.Unlock()
	}
}

var a, b lockorder.Mutex

func invert() {
	nest(&a, &b)
	nest(&b, &a)
}

func TestCheckFailsOnAViolationEachTimeItRuns(t *testing.T) {
	for range 2 {
		assert.Equal(t, []string{"Inversion"}, check(t, invert))
	}
}

func TestCheckStartsFromNothingLearned(t *testing.T) {
	nest(&a, &b)
	assert.Empty(t, check(t, func() { nest(&b, &a) }))
	nest(&a, &b)
}

func TestCheckFailsWhateverTheHandler(t *testing.T) {
	handled := 0
	assert.Len(t, check(t, func() {
		defer lockorder.SetHandler(func(lockorder.Violation) { handled++ })()
		invert()
	}), 1)
	assert.Equal(t, 1, handled)
}

func TestCheckTurnsReentryIntoAFailure(t *testing.T) {
	assert.Equal(t, []string{"Reentry"}, check(t, func() {
		nest(&a, &a)
		t.Error("the goroutine went on")
	}))
}

func TestCheckLetsASecondRLockGoOn(t *testing.T) {
	var rw lockorder.RWMutex
	wentOn := false
	assert.Equal(t, []string{"Reentry"}, check(t, func() {
		nest(rw.RLocker(), rw.RLocker())
		wentOn = true
	}))
	assert.True(t, wentOn)
}

func TestCheckTurnsADeadlockIntoAFailure(t *testing.T) {
	var holding sync.WaitGroup
	holding.Add(2)
	cross := func(first, second sync.Locker) func() {
		return func() {
			first.Lock()
			defer first.Unlock()
			holding.Done()
			holding.Wait()
			nest(second)
		}
	}
	assert.ElementsMatch(t, []string{"Inversion", "Deadlock"}, check(t, func() { together(cross(&a, &b), cross(&b, &a)) }))
}

func TestCheckFindsAbandonedLocks(t *testing.T) {
	kinds := check(t, func() {
		together(new(lockorder.Mutex).Lock, new(lockorder.RWMutex).RLock, func() {
			lockorder.NewSemaphore("pool", 1).TryAcquire(1)
		})
		for range 10 { // these take over the slots of those that exited
			together(func() { nest(&a) }, func() { nest(&a) }, func() { nest(&a) })
		}
	})
	assert.Equal(t, []string{"Abandoned", "Abandoned", "Abandoned"}, kinds)
}

func TestWhatIsNotAbandoned(t *testing.T) {
	together(new(lockorder.Mutex).Lock) // before the test
	var running, disowned, handedOver, own lockorder.Mutex
	locked, release := make(chan struct{}), make(chan struct{})
	var wg sync.WaitGroup
	assert.Empty(t, check(t, func() {
		wg.Go(func() {
			running.Lock()
			defer running.Unlock()
			close(locked)
			<-release
		})
		<-locked
		together(func() { disowned.Lock(); disowned.Disown() }, handedOver.Lock)
		handedOver.Unlock()
		own.Lock()
	}))
	close(release)
	wg.Wait()
}

func TestRecordCollectsAndLeavesNothingBehind(t *testing.T) {
	outer := lockordertest.Record(t)
	handled := 0
	defer lockorder.SetHandler(func(lockorder.Violation) { handled++ })()
	a.AssertHeld()

	fake := &fakeT{TB: t}
	inner := lockordertest.Record(fake)
	require.Empty(t, lockorder.Violations())
	invert()
	together(new(lockorder.Mutex).Lock)
	require.Len(t, inner(), 1)
	assert.Equal(t, inner(), lockorder.Violations())
	fake.finish()

	assert.Empty(t, fake.failures)
	require.Len(t, inner(), 2)
	assert.Equal(t, lockorder.Abandoned, inner()[1].Kind)
	require.Len(t, outer(), 1)
	assert.Equal(t, outer(), lockorder.Violations(), "what was there before survives")
	invert()
	assert.Equal(t, 2, handled, "and so does the handler")
}

func TestTestsMayEndInAnyOrder(t *testing.T) {
	outer := lockordertest.Record(t)
	first, second := &fakeT{TB: t}, &fakeT{TB: t}
	lockordertest.Check(first)
	lockordertest.Check(second)
	first.finish()
	second.finish()
	invert()
	assert.Len(t, outer(), 1)
	assert.Empty(t, append(first.failures, second.failures...))
}

func TestHandlerRestoredDuringTheTestStaysGone(t *testing.T) {
	lockordertest.Record(t)
	restore := lockorder.SetHandler(func(lockorder.Violation) { t.Error("the handler came back") })
	fake := &fakeT{TB: t}
	lockordertest.Record(fake)
	restore() // as a defer does, before the cleanups
	fake.finish()
	invert()
}

func TestOneCallCoversParallelSubtests(t *testing.T) {
	var got func() []lockorder.Violation
	t.Run("parent", func(t *testing.T) {
		got = lockordertest.Record(t)
		for _, m := range []*lockorder.Mutex{&a, &b} {
			t.Run("child", func(t *testing.T) {
				t.Parallel()
				m.AssertHeld()
			})
		}
	})
	assert.Len(t, got(), 2)
}
