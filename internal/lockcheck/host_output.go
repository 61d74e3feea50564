package lockcheck

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// maxHistory bounds what Reports returns.
const maxHistory = 10_000

var handler atomic.Pointer[func(*Report)]

// TestHangs, if set, has every wait looked at as in a test's scope. It is called when
// a test is Stuck outside one.
var TestHangs atomic.Pointer[func(*Report)]

// SetHandler is lockorder's. h must not change the report.
func SetHandler(h func(*Report)) (restore func()) {
	old := handler.Swap(&h)
	return func() { handler.Store(old) }
}

// deliver hands r to the scope, which if nil is the current one.
func (s *Scope) deliver(r *Report) {
	s = cmp.Or(s, CurrentScope())
	s.Add(r)
	if s.observe != nil {
		s.observe(r)
	} else if f := TestHangs.Load(); f != nil && r.TestHangs {
		(*f)(r)
	}
	if h := handler.Load(); h != nil && *h != nil {
		(*h)(r)
	} else if s.observe == nil || h != &s.noHandler {
		// The lock of the log's writer may be the cause, or held by it.
		go s.logOnce(r)
	}
}

// logOnce logs r unless its call sites have been logged. A LongWait or Stuck is a
// new event each time, so those are logged again after half the limit.
func (s *Scope) logOnce(r *Report) {
	var sites []string
	for _, step := range slices.Concat(r.paragraphs...) {
		if position := callSite(step.stack); position != "" {
			sites = append(sites, position)
		}
	}
	slices.Sort(sites)
	key := r.Kind.String() + "\n" + strings.Join(slices.Compact(sites), "\n")
	const never = int64(math.MaxInt64)
	if next, again := s.logged.LoadOrStore(key, never); again && (r.Time < next.(int64) || !s.logged.CompareAndSwap(key, next, never)) {
		return
	}
	slog.Error(r.Text(), "kind", r.Kind.String(), "locks", slices.Clone(r.Locks))
	if r.Kind == LongWait || r.Kind == Stuck {
		s.logged.Store(key, r.Time+max(0, longWaitLimit()/2))
	}
}

func logOrderLimit(limit int) {
	go slog.Warn("lockorder: too many orders between locks; older ones are being forgotten", "limit", limit)
}

// A history keeps the reports of the process, or of a test.
type history struct {
	mu         mutex
	last       *historyEntry
	count      int
	deadlocked bool
}

type historyEntry struct {
	report *Report
	prev   *historyEntry
}

// Add keeps r if there is room, or if it is the first Deadlock.
//
//go:norace
func (h *history) Add(r *Report) {
	e := &historyEntry{report: r}
	goruntime.RaceRelease(h)
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.count < maxHistory:
		e.prev, h.last = h.last, e
		h.count++
	case r.Kind == Deadlock && !h.deadlocked:
		e.prev, h.last = h.last.prev, e
	}
	h.deadlocked = h.deadlocked || r.Kind == Deadlock
}

// Reports returns the reports, oldest first. They must not be changed.
//
//go:norace
func (h *history) Reports() []*Report {
	h.mu.Lock()
	e, all := h.last, make([]*Report, h.count)
	h.mu.Unlock()
	goruntime.RaceAcquire(h)
	for i := len(all) - 1; i >= 0; i, e = i-1, e.prev {
		all[i] = e.report
	}
	return all
}
