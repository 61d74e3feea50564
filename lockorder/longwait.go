//go:build !lockorder_off

package lockorder

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

const defaultLongWait = 30 * time.Second

var longWait atomic.Int64

// SetLongWait sets how long a goroutine may wait for a mutex before that is a
// [LongWait], and returns a function that restores the previous limit. Zero
// means the default of 30 seconds, and a negative limit turns the check off.
// The limit is in real time, even in a [testing/synctest] bubble. Waits that
// have begun keep the limit that they began with.
func SetLongWait(d time.Duration) (restore func()) {
	old := longWait.Swap(int64(d))
	return func() { longWait.Store(old) }
}

//go:norace
func (r *request) startClock() {
	goruntime.Mute()
	r.limit = cmp.Or(time.Duration(longWait.Load()), defaultLongWait)
	r.test = scopes.test.Load()
	goruntime.Unmute()
	switch {
	case r.limit < 0:
	case r.bubbled:
		r.poll()
	case r.timer == nil:
		r.timer = time.AfterFunc(r.limit, r.expire)
	default:
		r.timer.Reset(r.limit)
	}
}

// stopClock reports whether r is free to be used again.
//
//go:norace
func (r *request) stopClock() bool {
	if r.limit <= 0 || !r.bubbled && r.timer.Stop() {
		return true
	}
	goruntime.Mute()
	r.over.Store(true)
	goruntime.Unmute()
	return false
}

//go:norace
func (r *request) isOver() bool {
	goruntime.Mute()
	defer goruntime.Unmute()
	return r.over.Load()
}

//go:norace
func (r *request) expire() {
	goruntime.Mute()
	ring := r.ring.Load()
	leftBehind := r.test != nil && r.test.closed.Load() // and no fault of the next test
	goruntime.Unmute()
	f := newFinding(LongWait, r.node.vertex())
	f.test = r.test
	if leftBehind || ring != nil && intact(*ring) || f.dealtWith() {
		return
	}
	wait := overdue{
		waiter:  holding{node: r.node, goroutine: r.goroutine, at: r.at, mode: r.mode},
		limit:   r.limit,
		holders: r.tracker.holders(r.node),
	}
	if r.isOver() {
		return
	}
	g := enter(nil)
	g.report(f, wait)
	g.leave()
}

// holders returns the holds on n, as well as they can be read while their
// goroutines run.
//
//go:norace
func (t *tracker) holders(n *node) []holding {
	if h := t.writer; h != nil {
		return []holding{h.copy(n)}
	}
	if n.kind != plainRWMutex {
		return nil
	}
	all := n.strayHoldings()
	for _, g := range everyGoroutine() {
		for _, h := range g.holdings() {
			if h.node == n {
				all = append(all, h)
			}
		}
	}
	return all
}

// dumps lets the timers of a jam share a dump, since each stops the world.
var dumps struct {
	running sync.Mutex
	mu      sync.Mutex
	next    func() map[int64]goruntime.Trace // not yet begun
}

// sharedDump returns a dump that began after the call did.
func sharedDump() map[int64]goruntime.Trace {
	dumps.mu.Lock()
	if dumps.next == nil {
		dumps.next = sync.OnceValue(func() map[int64]goruntime.Trace {
			dumps.running.Lock()
			defer dumps.running.Unlock()
			dumps.mu.Lock()
			dumps.next = nil
			dumps.mu.Unlock()
			return goruntime.Dump()
		})
	}
	dump := dumps.next
	dumps.mu.Unlock()
	return dump()
}
