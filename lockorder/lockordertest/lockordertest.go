package lockordertest

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sexton/sexton/internal/lockhook"
	"github.com/sexton/sexton/internal/peek"
	"github.com/sexton/sexton/lockorder"
)

// grace is how long a test may go on after Check has ended one of its goroutines.
const grace = 10 * time.Second

// Check fails the test on any violation. When the test ends, it also fails it
// for each lock that is still held by a goroutine that has exited.
//
// A goroutine that is about to hang, in a Deadlock or a Reentry, is ended as by
// t.FailNow, so its deferred calls run. If the test has still not finished ten
// seconds later, perhaps because an unlock was not deferred, Check panics with
// the report.
func Check(t testing.TB) {
	t.Helper()
	if lockhook.Open == nil {
		return
	}
	c := &checker{t: t}
	scope := lockhook.Open(c.observe)
	t.Cleanup(func() {
		scope.Close()
		c.mu.Lock()
		c.over.Store(true)
		c.mu.Unlock()
	})
}

type checker struct {
	t    testing.TB
	mu   sync.Mutex // keeps t from being used once the test is over
	over atomic.Bool
}

func (c *checker) observe(violation error, hangs bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over.Load() {
		return
	}
	c.t.Errorf("%v", violation)
	if !hangs {
		return
	}
	go func() {
		if peek.Outlast(grace, c.over.Load) {
			panic(fmt.Sprintf("lockordertest: %s is still stuck %v after:\n%v", c.t.Name(), grace, violation))
		}
	}()
	c.t.FailNow()
	runtime.Goexit() // in case t is a stand-in whose FailNow returns
}

// Record collects violations without failing the test, and returns a function
// that gives those so far, oldest first. Abandoned locks are added when the test
// ends. Unlike Check, Record lets a goroutine that is about to hang do so; set a
// handler that panics to get it back.
func Record(t testing.TB) func() []lockorder.Violation {
	t.Helper()
	if lockhook.Open == nil {
		return func() []lockorder.Violation { return nil }
	}
	scope := lockhook.Open(func(error, bool) {})
	t.Cleanup(scope.Close)
	return func() []lockorder.Violation {
		var all []lockorder.Violation
		for _, v := range scope.Violations() {
			all = append(all, v.(lockorder.Violation)) //nolint:errorlint // never wrapped
		}
		return all
	}
}
