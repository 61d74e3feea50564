package lockordertest

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
)

// grace is how long a test may go on after Check has ended one of its goroutines.
var grace = 10 * time.Second

// Check fails the test on any violation. When the test ends, it also fails it
// for each lock that is still held by a goroutine that has exited.
//
// A goroutine that is about to hang, in a Deadlock or a Reentry, is ended as by
// t.FailNow, so its deferred calls run. That goes for any goroutine, not only the
// test's own; if it is that of a parallel subtest, package testing prints the
// report and ends the run. If the test is left stuck, as it is by an unlock that
// was not deferred, Check panics with the report: ten seconds later, or in a
// synctest bubble at the next LongWait. It does the same after a Stuck wait for a
// mutex, and panics at once if a test's own goroutine is Stuck.
func Check(t testing.TB) {
	t.Helper()
	if hook.Locks == nil {
		return
	}
	c := &checker{t: t}
	// The scope is global. If it kept t reachable, the runtime could not prove that
	// anything which t or its context refers to is stuck.
	ref := weak.Make(c)
	scope := lockcheck.OpenScope(func(r *lockcheck.Report) {
		if c := ref.Value(); c != nil {
			c.observe(r)
		}
	})
	t.Cleanup(func() {
		scope.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.over = true
	})
}

type checker struct {
	t testing.TB

	mu    sync.Mutex
	over  bool  // t may no longer be used
	fatal error // the first violation that left a goroutine ended or stuck
}

func (c *checker) observe(r *lockcheck.Report) {
	violation := newViolation(r)
	if r.Kind == lockcheck.LongWait {
		c.giveUp()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return
	}
	c.t.Errorf("%v", violation)
	if r.TestHangs && c.fatal != nil {
		panic(fmt.Sprintf("lockordertest: %s is still stuck after:\n%v\n\n%v", c.t.Name(), c.fatal, violation))
	} else if r.TestHangs {
		panic(fmt.Sprintf("lockordertest: %s can never end:\n%v", c.t.Name(), violation))
	}
	if !r.Hangs {
		return
	}
	if c.fatal == nil {
		c.fatal = violation
		if !goruntime.InBubble() {
			time.AfterFunc(grace, c.giveUp)
		}
	}
	if r.Kind == lockcheck.Stuck {
		return // this is not one of the stuck goroutines
	}
	c.t.FailNow()
	runtime.Goexit() // in case t is a stand-in whose FailNow returns
}

// giveUp panics if a goroutine was ended or is stuck, and the test is still running.
func (c *checker) giveUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fatal != nil && !c.over {
		panic(fmt.Sprintf("lockordertest: %s is still stuck after:\n%v", c.t.Name(), c.fatal))
	}
}

// Record collects violations without failing the test, and returns a function
// that gives those so far, oldest first. Abandoned locks are added when the test
// ends. Unlike Check, Record lets a goroutine that is about to hang do so; set a
// handler that panics to get it back.
func Record(t testing.TB) func() []lockorder.Violation {
	t.Helper()
	if hook.Locks == nil {
		return func() []lockorder.Violation { return nil }
	}
	scope := lockcheck.OpenScope(func(*lockcheck.Report) {})
	t.Cleanup(scope.Close)
	return func() []lockorder.Violation {
		var all []lockorder.Violation
		for _, r := range scope.Reports() {
			all = append(all, newViolation(r))
		}
		return all
	}
}

func newViolation(r *lockcheck.Report) lockorder.Violation {
	v := lockorder.Violation{
		Kind: lockorder.Kind(r.Kind), Locks: slices.Clone(r.Locks), Workers: slices.Clone(r.Workers), Time: time.Unix(0, r.Time),
	}
	*lockcheck.DetailsOf(&v) = r.Details
	return v
}
