//go:build !lockorder_off

package lockorder

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// maxViolations bounds what Violations returns.
const maxViolations = 10_000

var handler atomic.Pointer[func(Violation)]

// SetHandler sets the function that is told of each violation, and returns one
// that restores the previous handler. With nil, the default, violations are
// logged through [slog.Default], once for each set of call sites.
//
// The handler runs on the offending goroutine, under its locks, before it
// blocks; for a [LongWait], on a goroutine of its own. It may run on several at
// once. If it panics the lock is left untaken, and the goroutine's deferred
// unlocks can end a [Deadlock]. Nothing can recover a panic on a LongWait.
func SetHandler(h func(Violation)) (restore func()) {
	old := handler.Swap(&h)
	return func() { handler.Store(old) }
}

// Violations returns the first 10,000 violations, oldest first, whatever the
// handler. If the first [Deadlock] comes after those, it takes the last place.
// Violations never waits for a checked lock or for a handler.
//
// It is a history: a Deadlock stays in it even if a handler has broken the ring
// by panicking.
func Violations() []Violation { return current().list() }

// A journal keeps the violations of the process, or of a test.
type journal struct {
	mu         goruntime.Mutex
	last       *entry
	count      int
	deadlocked bool
}

type entry struct {
	violation Violation
	prev      *entry
}

//go:norace
func (j *journal) add(v Violation) {
	v.Locks = slices.Clone(v.Locks)
	e := &entry{violation: v}
	goruntime.Publish(j)
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.count < maxViolations:
		e.prev, j.last = j.last, e
		j.count++
	case v.Kind == Deadlock && !j.deadlocked:
		e.prev, j.last = j.last.prev, e
	}
	j.deadlocked = j.deadlocked || v.Kind == Deadlock
}

//go:norace
func (j *journal) list() []Violation {
	j.mu.Lock()
	e, count := j.last, j.count
	j.mu.Unlock()
	if count == 0 {
		return nil
	}
	goruntime.Observe(j)
	all := make([]Violation, count)
	for i := count - 1; i >= 0; i, e = i-1, e.prev {
		all[i] = e.violation
		all[i].Locks = slices.Clone(all[i].Locks)
	}
	return all
}

func (s *scope) deliver(v Violation, hangs bool) {
	s.add(v)
	if s.observe != nil {
		s.observe(v, hangs)
	}
	if h := handler.Load(); h != nil && *h != nil {
		(*h)(v)
	} else if s.observe == nil || h != &s.noHandler {
		// The lock of the log's writer may be the culprit, or held by it.
		go s.logOnce(v)
	}
}

// A logbook remembers the sets of call sites that have been logged.
type logbook struct{ logged sync.Map }

func (l *logbook) logOnce(v Violation) {
	var sites []string
	for _, p := range slices.Concat(v.paragraphs...) {
		if site := callSite(p.stack); site != "" {
			sites = append(sites, site)
		}
	}
	slices.Sort(sites)
	key := v.Kind.String() + "\n" + strings.Join(slices.Compact(sites), "\n")
	if _, again := l.logged.LoadOrStore(key, true); !again {
		slog.Error(v.Error(), "kind", v.Kind.String(), "locks", v.Locks)
	}
}
