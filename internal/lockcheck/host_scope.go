package lockcheck

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// A Scope is where reports go: the process's own, or that of a test, in which the
// checker starts from nothing learned or reported. Scopes nest.
type Scope struct {
	history
	logged sync.Map // of a set of call sites to when it may next be logged

	// The rest is for a test's scope.
	observe func(*Report)
	epoch   graph.Epoch
	closed  atomic.Bool
	exited  *exitedGoroutine // guarded by history.mu

	// noHandler is the nil handler that the scope starts with. Unlike
	// SetHandler(nil), it does not log while the scope is open.
	noHandler func(*Report)

	outer        *Scope // guarded by scopes.mu, as is outerHandler
	outerHandler *func(*Report)
}

// An exitedGoroutine is the record of one that exited holding something.
type exitedGoroutine struct {
	record *goroutine
	next   *exitedGoroutine
}

var scopes struct {
	mu      sync.Mutex
	test    atomic.Pointer[Scope] // the innermost, or nil
	process Scope
}

// CurrentScope returns the innermost scope.
func CurrentScope() *Scope { return cmp.Or(scopes.test.Load(), &scopes.process) }

// scopeOf returns the scope of the test in progress, or nil.
func scopeOf(*goroutine) *Scope { return load(&scopes.test) }

// scopeOfID returns the scope of a goroutine that may have no record.
func scopeOfID(int64) *Scope { return scopeOf(nil) }

// isTest reports whether waits in s are worth looking at for stuck goroutines.
func (s *Scope) isTest() bool { return (s != nil || load(&TestHangs) != nil) && canMarkLeaked() }

// testName is empty, as the library names goroutines by their workers.
func (s *Scope) testName() string { return "" }

func (s *Scope) ended() bool { return s != nil && load(&s.closed) }

// Forget makes the checker start from nothing learned or reported.
func Forget() graph.Epoch {
	ordersMu.Lock()
	defer ordersMu.Unlock()
	return orders.Reset()
}

// OpenScope starts a test's scope. Each report in it goes to observe, not to the
// default log, and then to any handler set in the scope.
func OpenScope(observe func(*Report)) *Scope {
	scopes.mu.Lock()
	defer scopes.mu.Unlock()
	s := &Scope{observe: observe, epoch: Forget(), outer: scopes.test.Load()}
	s.outerHandler = handler.Swap(&s.noHandler)
	scopes.test.Store(s)
	return s
}

// Close reports the locks that were taken in the scope by goroutines that have
// since exited, and then brings back what was there before.
func (s *Scope) Close() {
	s.reportAbandoned()
	s.closed.Store(true)
	scopes.mu.Lock()
	defer scopes.mu.Unlock()
	Forget()
	if scopes.test.Load() == s {
		scopes.test.Store(s.outer)
		// A handler from before the scope may have been restored already.
		handler.CompareAndSwap(&s.noHandler, s.outerHandler)
		return
	}
	// Parallel tests close their scopes in any order.
	for inner := scopes.test.Load(); inner != nil; inner = inner.outer {
		if inner.outer == s {
			inner.outer, inner.outerHandler = s.outer, s.outerHandler
		}
	}
}

// noteExit keeps g for the test in progress, if any.
//
//go:norace
func noteExit(g *goroutine) {
	if s := scopeOf(g); s != nil {
		s.mu.Lock()
		s.exited = &exitedGoroutine{g, s.exited}
		s.mu.Unlock()
	}
}

// openHolds returns the live holds that other goroutines took in the scope.
//
//go:norace
func (s *Scope) openHolds(self *goroutine) map[*hold]heldLock {
	records := allGoroutines()
	s.mu.Lock()
	for e := s.exited; e != nil; e = e.next {
		records = append(records, e.record)
	}
	s.mu.Unlock()
	open := map[*hold]heldLock{}
	for _, g := range records {
		for h := g.holds; h != nil && g != self; h = h.next {
			if n := h.lock(); n != nil && h.epoch >= s.epoch {
				open[h] = h.snapshot(n)
			}
		}
	}
	return open
}

//go:norace
func (s *Scope) reportAbandoned() {
	g := enter(nil)
	// A goroutine that has just told the test that it is done may need a moment
	// more to exit.
	for tries, running := 0, true; running && tries < 10; tries++ {
		open := s.openHolds(g)
		if len(open) == 0 {
			break
		}
		traces := Dump()
		running = false
		for h, was := range open {
			trace, alive := traces[was.goroutine]
			running = running || trace.Running()
			if n := h.lock(); !alive && n != nil && h.owner.id == was.goroutine && n == was.node {
				h.epoch = 0 // so that an outer scope does not report it too
				g.report(newViolation(Abandoned, n.vertex()), was.describeAbandoned)
			}
		}
		for i := 0; running && i < 10<<tries; i++ {
			runtime.Gosched()
		}
	}
	g.leave()
}

func (h heldLock) describeAbandoned(r *Report) {
	r.Locks, r.summary = []string{h.node.String()}, h.node.String()+" is held by a goroutine that has exited"
	r.addParagraph(r.holdStep(h))
	r.advice = "Unlock on every path. If another goroutine is going to unlock it, call Disown."
}
