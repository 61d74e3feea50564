//go:build !lockorder_off

package lockorder

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
	"github.com/sexton/sexton/internal/lockhook"
)

func init() { lockhook.Open = openScope }

// A scope is where violations go: the process's own, or that of a test.
type scope struct {
	journal
	logbook

	// The rest is for a test's scope.
	observe func(violation error, hangs bool)
	era     lockgraph.Era
	closed  atomic.Bool
	exited  *exit // guarded by journal.mu

	// noHandler is the nil handler that the scope starts with. Unlike
	// SetHandler(nil), it does not log while the scope is open.
	noHandler func(Violation)

	outer        *scope // guarded by scopes.mu, as is outerHandler
	outerHandler *func(Violation)
}

// An exit is the record of a goroutine that exited holding something.
type exit struct {
	record *goroutine
	next   *exit
}

var scopes struct {
	mu      sync.Mutex
	test    atomic.Pointer[scope] // the innermost, or nil
	process scope
}

func current() *scope {
	if s := scopes.test.Load(); s != nil {
		return s
	}
	return &scopes.process
}

func openScope(observe func(error, bool)) lockhook.Scope {
	scopes.mu.Lock()
	defer scopes.mu.Unlock()
	s := &scope{observe: observe, era: graph.Reset(), outer: scopes.test.Load()}
	s.outerHandler = handler.Swap(&s.noHandler)
	scopes.test.Store(s)
	return s
}

func (s *scope) Violations() []error {
	var all []error
	for _, v := range s.list() {
		all = append(all, v)
	}
	return all
}

func (s *scope) Close() {
	s.reportAbandoned()
	s.closed.Store(true)
	scopes.mu.Lock()
	defer scopes.mu.Unlock()
	graph.Reset()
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
	goruntime.Mute()
	s := scopes.test.Load()
	goruntime.Unmute()
	if s != nil {
		s.mu.Lock()
		s.exited = &exit{g, s.exited}
		s.mu.Unlock()
	}
}

// openHolds returns the live holds that other goroutines took in the scope.
//
//go:norace
func (s *scope) openHolds(self *goroutine) map[*hold]holding {
	records := everyGoroutine()
	s.mu.Lock()
	for e := s.exited; e != nil; e = e.next {
		records = append(records, e.record)
	}
	s.mu.Unlock()
	open := map[*hold]holding{}
	for _, g := range records {
		for h := g.holds; h != nil && g != self; h = h.next {
			if n := h.lock(); n != nil && h.era >= s.era {
				open[h] = h.copy(n)
			}
		}
	}
	return open
}

//go:norace
func (s *scope) reportAbandoned() {
	g := enter(nil)
	// A goroutine that has just told the test that it is done may need a moment
	// more to exit.
	for tries, running := 0, true; running && tries < 10; tries++ {
		open := s.openHolds(g)
		if len(open) == 0 {
			break
		}
		traces := goruntime.Dump()
		running = false
		for h, was := range open {
			trace, alive := traces[was.goroutine]
			running = running || trace.Running()
			if n := h.lock(); !alive && n != nil && h.copy(n) == was {
				h.era = 0 // so that an outer scope does not report it too
				g.report(newFinding(Abandoned, n.vertex()), abandoned(was))
			}
		}
		for i := 0; running && i < 10<<tries; i++ {
			runtime.Gosched()
		}
	}
	g.leave()
}
