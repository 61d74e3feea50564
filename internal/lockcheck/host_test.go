package lockcheck

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// A testMutex is a checked Mutex, as a host puts one together.
type testMutex struct {
	real  RealMutex
	state State
}

func (m *testMutex) Lock()   { m.state.Lock(&m.real, nil) }
func (m *testMutex) Unlock() { m.state.Unlock(&m.real) }

func nest(locks ...sync.Locker) {
	for _, l := range locks {
		l.Lock()
		defer l.Unlock()
	}
}

func TestRecordsOfExitedGoroutinesDoNotPileUp(t *testing.T) {
	var held, m testMutex
	held.Lock()
	defer held.Unlock()
	before := len(allGoroutines())
	for range 2000 {
		var wg sync.WaitGroup
		wg.Go(func() { nest(&m) })
		wg.Wait()
	}
	assert.Less(t, len(allGoroutines()), before+600)

	g := enter(nil)
	defer g.leave()
	assert.Len(t, g.heldLocks(), 1, "a record in use has survived")
}

func TestDumpTellsWhatGoroutinesAreDoing(t *testing.T) {
	var rw sync.RWMutex
	rw.Lock()
	ids := make(chan int64)
	go func() {
		ids <- goruntime.ID()
		rw.RLock()
		defer rw.RUnlock()
		close(ids)
	}()
	reader := <-ids
	for Dump()[reader].Running() {
		runtime.Gosched()
	}
	traces := Dump()
	assert.True(t, traces[reader].inState("sync.RWMutex.RLock"), traces[reader])
	assert.True(t, traces[goruntime.ID()].Running())
	assert.False(t, traces[goruntime.ID()].inState("sync.RWMutex.RLock"))
	rw.Unlock()
	<-ids
}

func TestLockingAMutexThatWasZeroedEndsItsOldHold(t *testing.T) {
	UseCommandRules(t, time.Hour)
	scope := OpenScope(func(r *Report) { t.Error(r.Text()) })
	defer scope.Close()
	var m, inner testMutex
	nest(&inner, &m)
	m.Lock()
	nest(&inner)
	m.real = RealMutex{}
	nest(&m)
	EndTest()
	AssertNoneHeld("the end of the test")
}

func TestProvisionalNameGivesWayToABetterOne(t *testing.T) {
	type better struct{}
	var state State
	var n node
	state.adopt(&n, KindMutex)
	assert.Same(t, &n, state.loadNode())

	guess, guessedClass, field := newLockName("", "f", false), newLockName("I", "p.I", true), nameLock((*better)(nil), nil)
	guess.provisional, guessedClass.provisional = true, true
	for _, step := range [][2]*lockName{{guess, guess}, {guessedClass, guessedClass}, {guess, guessedClass}, {field, field}} {
		n.rename(step[0])
		assert.Same(t, step[1], n.name)
		assert.Equal(t, step[1].class, n.class)
		assert.Equal(t, step[1].provisional, n.provisional)
	}

	ordered := newNode(KindRWMutex, guess)
	v := ordered.instance()
	assert.Regexp(t, `^RWMutex#\d+$`, ordered.String())
	ordered.rename(field)
	assert.Same(t, v, ordered.vertex(), "it keeps its orders")
	assert.Regexp(t, `^lockcheck.better#\d+$`, ordered.String())
}

func TestIgnoreLineHasTheKindAndSortedFullNames(t *testing.T) {
	b, a := newLockName("b.mu", "example.com/b.mu", true), newLockName("a.mu", "example.com/a.mu", false)
	r := Report{Kind: Inversion, names: []*lockName{b, a, b}}
	assert.Equal(t, "Inversion example.com/a.mu example.com/b.mu", r.IgnoreLine())
}

func TestRequestCanBeCheckedWithoutLocking(t *testing.T) {
	scope := OpenScope(func(*Report) {})
	defer scope.Close()
	var a, b testMutex
	nest(&a, &b)
	b.Lock()
	a.state.checkRequest(KindMutex, write)
	b.Unlock()
	assert.Len(t, scope.Reports(), 1)
	assert.True(t, a.real.TryLock())
}
