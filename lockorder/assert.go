//go:build !lockorder_off

package lockorder

import "github.com/sexton/sexton/internal/lockcheck/goruntime"

// AssertNoneHeld reports [Held] if the calling goroutine holds any checked lock
// or semaphore. Call it before whatever may block or call back: what names that
// in the report, as in "calling the event handlers".
//
//go:norace
func AssertNoneHeld(what string) {
	var at goruntime.Site
	g := enter(&at)
	if held := g.holdings(); len(held) > 0 {
		g.reportHeld(held, what, &at)
	}
	g.leave()
}

//go:norace
func (t *tracker) assertHeld(class classTag, kind lockKind) {
	var at goruntime.Site
	g := enter(&at)
	n := t.introduce(class, kind, &at)
	if h := t.writer; (h == nil || h.owner != g) && !t.handedTo(g, n, write) {
		g.reportNotHeld(n, t, "AssertHeld", &at)
	}
	g.leave()
}

//go:norace
func (m *rwMutex) assertRHeld(class classTag) {
	var at goruntime.Site
	g := enter(&at)
	n := m.introduce(class, plainRWMutex, &at)
	h := g.find(n)
	if (h == nil || !h.live()) && !m.handedTo(g, n, read) && (!n.hasDoubts() || !m.hasReaders()) {
		g.reportNotHeld(n, &m.tracker, "AssertRHeld", &at)
	}
	g.leave()
}

// hasReaders is all that can be asserted of a lock whose holds have been in doubt.
//
//go:norace
func (m *rwMutex) hasReaders() bool {
	goruntime.Mute()
	defer goruntime.Unmute()
	if m.real.TryLock() {
		m.real.Unlock()
		return false
	}
	return m.writer == nil
}
