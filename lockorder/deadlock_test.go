//go:build !lockorder_off

package lockorder_test

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

var stormRounds = flag.Int("storm", 60, "how many times each goroutine of a storm takes locks")

// ring has a goroutine take each lock and then all ask for the next at once.
// It returns how many of them panicked.
func ring(locks ...sync.Locker) (panics int) {
	var holding sync.WaitGroup
	holding.Add(len(locks))
	var tasks []*task
	for i, l := range locks {
		tasks = append(tasks, start(func() {
			under(l, func() {
				holding.Done()
				holding.Wait()
				nest(locks[(i+1)%len(locks)])
			})
		}))
	}
	for _, k := range tasks {
		if k.wait() != nil {
			panics++
		}
	}
	return panics
}

func TestRingIsADeadlockForExactlyOneGoroutine(t *testing.T) {
	for _, size := range []int{2, 3, 7} {
		got := lockordertest.Record(t)
		panicOn(t, lockorder.Deadlock)
		locks := make([]sync.Locker, size)
		for i := range locks {
			locks[i] = new(lockorder.Mutex)
		}
		const rounds = 10
		for range rounds {
			require.Equal(t, 1, ring(locks...))
		}
		deadlocks := ofKind(got(), lockorder.Deadlock)
		require.Len(t, deadlocks, rounds)
		assert.Len(t, deadlocks[0].Locks, size)
	}
}

func TestRingsOfOneClassAreEachBroken(t *testing.T) {
	lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { assert.Equal(t, 1, ring(new(lockorder.MutexOf[apple]), new(lockorder.RWMutexOf[banana]))) })
	}
	wg.Wait()
}

func TestRingThroughAFullSemaphore(t *testing.T) {
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	require.Equal(t, 1, ring(slots{lockorder.NewSemaphore("pool", 2), 2}, new(lockorder.MutexOf[apple])))
	assert.ElementsMatch(t, []string{"pool", "lockorder_test.apple"}, ofKind(got(), lockorder.Deadlock)[0].Locks)
}

func TestSemaphoreWithARunningHolderIsNoDeadlock(t *testing.T) {
	got := lockordertest.Record(t)
	one := slots{lockorder.NewSemaphore("pool", 2), 1}
	var m lockorder.Mutex
	one.Lock()
	proceed := make(chan struct{})
	a := start(func() { under(&m, func() { <-proceed; nest(one) }) }).blocked("[chan receive")
	b := start(func() { nest(one, &m) }).blocked(inLock)
	close(proceed)
	a.blocked(inAcquire)
	one.Unlock()
	a.wait()
	b.wait()
	requireOnly(t, got(), lockorder.Inversion)
}

func TestRingThroughAReadHold(t *testing.T) {
	lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	var rw lockorder.RWMutex
	var m lockorder.Mutex
	rw.RLock()
	writer := start(func() { nest(&m, &rw) }).blocked(inRWLock)
	assert.Panics(t, m.Lock)
	rw.RUnlock()
	assert.Nil(t, writer.wait())
}

func TestRingThroughAWaitingWriter(t *testing.T) {
	t.Run("closed by the reader behind it", func(t *testing.T) {
		got := lockordertest.Record(t)
		panicOn(t, lockorder.Deadlock)
		var rw lockorder.RWMutex
		rw.RLock()
		writer := start(func() { nest(&rw) }).blocked(inRWLock)
		assert.Panics(t, rw.RLock)
		rw.RUnlock()
		writer.wait()
		require.Equal(t, []lockorder.Kind{lockorder.Reentry, lockorder.Deadlock}, kinds(got()))
		assert.Contains(t, got()[1].Error(), "a writer, keeps new readers out")
	})
	t.Run("closed by the reader ahead of it", func(t *testing.T) {
		lockordertest.Record(t)
		panicOn(t, lockorder.Deadlock)
		var rw lockorder.RWMutex
		var m lockorder.Mutex
		rw.RLock()
		writer := start(func() { nest(&rw) }).blocked(inRWLock)
		reader := start(func() { nest(&m, rw.RLocker()) }).blocked(inRLock)
		assert.Panics(t, m.Lock)
		rw.RUnlock()
		assert.Nil(t, writer.wait())
		assert.Nil(t, reader.wait())
	})
}

// A reader that has been let in, but has not yet run, looks just like one that
// is stuck behind the next writer.
func TestReaderThatWasJustLetInIsNoDeadlock(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	got := lockordertest.Record(t)
	for range 20 {
		var rw lockorder.RWMutex
		var m lockorder.Mutex
		rw.Lock()
		slow := start(func() { nest(&m, rw.RLocker()) }).blocked(inRLock)
		quick := start(func() { nest(rw.RLocker(), &m) }).blocked(inRLock)
		rw.Unlock()
		nest(&rw)
		slow.wait()
		quick.wait()
	}
	assert.Empty(t, ofKind(got(), lockorder.Deadlock))
}

func TestChainOfWaitsIsNoDeadlock(t *testing.T) {
	lockordertest.Check(t)
	var a, b, c lockorder.Mutex
	c.Lock()
	middle := start(func() { nest(&b, &c) }).blocked(inLock)
	last := start(func() { nest(&a, &b) }).blocked(inLock)
	c.Unlock()
	middle.wait()
	last.wait()
}

func TestDeadlockIsNotAlsoALongWait(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b, other lockorder.Mutex
	proceed := make(chan struct{})
	closer := start(func() { a.Lock(); <-proceed; nest(&b) }).blocked("[chan receive")
	waiter := start(func() { nest(&b, &a) }).blocked(inLock)
	defer lockorder.SetLongWait(time.Millisecond)()
	close(proceed)
	closer.blocked(inLock)

	// A wait that began later has passed the limit, so the ring's has too.
	other.Lock()
	witness := start(func() { nest(&other) })
	until(func() bool { return len(ofKind(got(), lockorder.LongWait)) > 0 })
	assert.Equal(t, []lockorder.Kind{lockorder.Inversion, lockorder.Deadlock, lockorder.LongWait}, kinds(got()))

	defer lockorder.SetLongWait(-1)()
	other.Unlock()
	a.Unlock()
	for _, k := range []*task{closer, waiter, witness} {
		k.wait()
	}
}

// Neither reader is asleep yet when the other looks, since both are looking.
func TestARingThatTwoReadersCloseAtOnce(t *testing.T) {
	lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	var locks [2]lockorder.RWMutex
	for range 30 {
		var holding, ready atomic.Int32
		var tasks []*task
		for i := range locks {
			tasks = append(tasks, start(func() {
				under(locks[i].RLocker(), func() {
					holding.Add(1)
					until(func() bool { return ready.Load() > 0 })
					ready.Add(1)
					for spins := 0; ready.Load() < 3 && spins < 1e5; spins++ { // to start together, given two cores
					}
					nest(locks[1-i].RLocker())
				})
			}))
		}
		until(func() bool { return holding.Load() == 2 })
		for i := range locks {
			tasks = append(tasks, start(func() { nest(&locks[i]) }).blocked(inRWLock))
		}
		ready.Add(1)
		broken := 0
		for _, k := range tasks {
			if k.wait() != nil {
				broken++
			}
		}
		require.Equal(t, 1, broken)
	}
}

// storm has goroutines take random locks in random modes, in order or not.
func storm(seed uint64, ordered bool) {
	var locks [4]lockorder.RWMutex
	var wg sync.WaitGroup
	for g := range uint64(6) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, g))
			for range *stormRounds {
				var chosen []sync.Locker
				for i := range locks {
					switch random.IntN(4) {
					case 0:
						chosen = append(chosen, &locks[i], yield{})
					case 1:
						chosen = append(chosen, locks[i].RLocker(), yield{})
					}
				}
				if !ordered {
					random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
				}
				func() {
					defer func() { _ = recover() }()
					nest(chosen...)
				}()
			}
			lockorder.AssertNoneHeld("test")
		})
	}
	wg.Wait()
}

// yield is a Locker that lets other goroutines run.
type yield struct{}

func (yield) Lock()   { runtime.Gosched() }
func (yield) Unlock() {}

func TestOrderedStormReportsNothing(t *testing.T) {
	lockordertest.Check(t)
	storm(1, true)
}

// A ring that went unnoticed would hang this test.
func TestEveryRingInAStormIsBroken(t *testing.T) {
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	storm(2, false)
	assert.NotEmpty(t, ofKind(got(), lockorder.Deadlock))
	assert.Empty(t, ofKind(got(), lockorder.Held))
}
