package lockcheck

import (
	"runtime"
	"sync"
	"testing"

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
