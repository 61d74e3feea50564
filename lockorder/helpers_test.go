//go:build !lockorder_off

package lockorder_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/lockorder"
)

type (
	apple  struct{}
	banana struct{}
	cherry struct{}
)

// nest takes the locks in order, and releases them even if a handler panics.
func nest(locks ...sync.Locker) {
	for _, l := range locks {
		l.Lock()
		defer l.Unlock()
	}
}

// under calls f while holding l.
func under(l sync.Locker, f func()) {
	l.Lock()
	defer l.Unlock()
	f()
}

// tried is a Locker that takes a free lock without blocking.
type tried struct {
	try    func() bool
	unlock func()
}

func (l tried) Unlock() { l.unlock() }
func (l tried) Lock() {
	if !l.try() {
		panic("the lock is not free")
	}
}

// elsewhere calls f on another goroutine, and returns once that has exited.
func elsewhere(f func()) { start(f).exit() }

// A task is a goroutine that a test can watch.
type task struct {
	id       int64
	done     chan struct{}
	panicked any
}

func start(f func()) *task {
	k := &task{done: make(chan struct{})}
	ids := make(chan int64)
	go func() {
		defer close(k.done)
		defer func() { k.panicked = recover() }()
		ids <- goruntime.ID()
		f()
	}()
	k.id = <-ids
	return k
}

// wait returns what the task panicked with, if anything.
func (k *task) wait() any {
	<-k.done
	return k.panicked
}

func (k *task) exit() {
	if p := k.wait(); p != nil {
		panic(p)
	}
	until(func() bool { return lockcheck.Dump()[k.id] == "" })
}

// blocked returns once the task is asleep in the named function.
func (k *task) blocked(function string) *task {
	until(func() bool {
		trace := lockcheck.Dump()[k.id]
		return !trace.Running() && strings.Contains(string(trace), function)
	})
	return k
}

func dumpHas(text string) bool {
	for _, trace := range lockcheck.Dump() {
		if strings.Contains(string(trace), text) {
			return true
		}
	}
	return false
}

// What a task can be blocked in.
const (
	inLock    = "\nsync.(*Mutex).Lock("
	inRWLock  = "\nsync.(*RWMutex).Lock("
	inRLock   = "\nsync.(*RWMutex).RLock("
	inAcquire = "semaphore.(*Weighted).Acquire("
	inWait    = "catacomb.(*Catacomb).Wait("
)

// until yields until cond holds. A goroutine that waits for a mutex is not
// durably blocked, so synctest.Wait cannot do this.
func until(cond func() bool) {
	deadline := time.Now().Add(time.Minute)
	for runtime.Gosched(); !cond(); runtime.Gosched() {
		if time.Now().After(deadline) {
			panic("gave up waiting")
		}
	}
}

// panicOn makes the handler panic with violations of the given kind.
func panicOn(t *testing.T, kind lockorder.Kind) {
	t.Cleanup(lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == kind {
			panic(v)
		}
	}))
}

func kinds(vs []lockorder.Violation) []lockorder.Kind {
	var all []lockorder.Kind
	for _, v := range vs {
		all = append(all, v.Kind)
	}
	return all
}

func ofKind(vs []lockorder.Violation, kind lockorder.Kind) []lockorder.Violation {
	var some []lockorder.Violation
	for _, v := range vs {
		if v.Kind == kind {
			some = append(some, v)
		}
	}
	return some
}

func requireOnly(t *testing.T, vs []lockorder.Violation, kind lockorder.Kind) {
	t.Helper()
	require.Equal(t, []lockorder.Kind{kind}, kinds(vs), "%v", vs)
}

// only returns the one violation, which must be of the given kind.
func only(t *testing.T, vs []lockorder.Violation, kind lockorder.Kind) lockorder.Violation {
	t.Helper()
	requireOnly(t, vs, kind)
	return vs[0]
}

// nextLine returns the position of the line after the call, as a report gives it.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d\n", file, line+1)
}

// isolate keeps an example's violations out of the other tests, as Record would.
func isolate() (restore func()) { return lockcheck.OpenScope(func(*lockcheck.Report) {}).Close }
