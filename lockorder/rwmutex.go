//go:build !lockorder_off

package lockorder

import (
	"sync"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// An RWMutex is a checked [sync.RWMutex]. The zero RWMutex is unlocked. It must
// not be copied after first use.
//
// Readers can deadlock with each other, since a waiting writer keeps new ones
// out. So the order of read locks matters too, once Lock has been called.
type RWMutex struct{ mu rwMutex }

// Lock locks m for writing, blocking until it is free.
func (m *RWMutex) Lock() { m.mu.lock(nil) }

// TryLock locks m for writing if it is free, and reports whether it did.
func (m *RWMutex) TryLock() bool { return m.mu.tryLock(nil) }

// Unlock undoes Lock. It is a run-time error if m is not locked for writing.
func (m *RWMutex) Unlock() { m.mu.unlock() }

// RLock locks m for reading, blocking while a writer holds it or waits for it.
func (m *RWMutex) RLock() { m.mu.rlock(nil) }

// TryRLock locks m for reading if that would not block, and reports whether it did.
func (m *RWMutex) TryRLock() bool { return m.mu.tryRLock(nil) }

// RUnlock undoes one RLock. It is a run-time error if m is not locked for reading.
func (m *RWMutex) RUnlock() { m.mu.runlock() }

// RLocker returns a Locker whose Lock and Unlock call RLock and RUnlock.
func (m *RWMutex) RLocker() sync.Locker { return (*rlocker)(m) }

// AssertHeld reports [NotHeld] unless the calling goroutine holds m for
// writing, or another goroutine has disowned such a hold.
func (m *RWMutex) AssertHeld() { m.mu.assertHeld(nil, plainRWMutex) }

// AssertRHeld is like AssertHeld, but a hold in either mode will do.
func (m *RWMutex) AssertRHeld() { m.mu.assertRHeld(nil) }

// Disown is like [Mutex.Disown], for the caller's hold in either mode.
func (m *RWMutex) Disown() { m.mu.disown(nil, plainRWMutex) }

type rlocker RWMutex

func (r *rlocker) Lock()   { r.mu.rlock(nil) }
func (r *rlocker) Unlock() { r.mu.runlock() }

// An RWMutexOf is an [RWMutex] in the class T. See [MutexOf].
type RWMutexOf[T any] struct{ mu rwMutex }

// Lock is [RWMutex.Lock].
func (m *RWMutexOf[T]) Lock() { m.mu.lock((*T)(nil)) }

// TryLock is [RWMutex.TryLock].
func (m *RWMutexOf[T]) TryLock() bool { return m.mu.tryLock((*T)(nil)) }

// Unlock is [RWMutex.Unlock].
func (m *RWMutexOf[T]) Unlock() { m.mu.unlock() }

// RLock is [RWMutex.RLock].
func (m *RWMutexOf[T]) RLock() { m.mu.rlock((*T)(nil)) }

// TryRLock is [RWMutex.TryRLock].
func (m *RWMutexOf[T]) TryRLock() bool { return m.mu.tryRLock((*T)(nil)) }

// RUnlock is [RWMutex.RUnlock].
func (m *RWMutexOf[T]) RUnlock() { m.mu.runlock() }

// RLocker is [RWMutex.RLocker].
func (m *RWMutexOf[T]) RLocker() sync.Locker { return (*rlockerOf[T])(m) }

// AssertHeld is [RWMutex.AssertHeld].
func (m *RWMutexOf[T]) AssertHeld() { m.mu.assertHeld((*T)(nil), plainRWMutex) }

// AssertRHeld is [RWMutex.AssertRHeld].
func (m *RWMutexOf[T]) AssertRHeld() { m.mu.assertRHeld((*T)(nil)) }

// Disown is [RWMutex.Disown].
func (m *RWMutexOf[T]) Disown() { m.mu.disown((*T)(nil), plainRWMutex) }

type rlockerOf[T any] RWMutexOf[T]

func (r *rlockerOf[T]) Lock()   { r.mu.rlock((*T)(nil)) }
func (r *rlockerOf[T]) Unlock() { r.mu.runlock() }

type rwMutex struct {
	real sync.RWMutex
	tracker
}

//go:norace
func (m *rwMutex) lock(class classTag) {
	var at goruntime.Site
	g := enter(&at)
	n := m.known()
	if n == nil {
		n = m.introduce(class, plainRWMutex, &at)
	}
	if !n.hasWriter() {
		g.checkFirstWriter(n, &at)
	}
	h := g.idle()
	if h == nil {
		h = g.checkOrder(n, write, &at)
	}
	h.fill(n, write, &at)
	if !m.real.TryLock() {
		h.node = nil
		g.beginWait(n, write, &at, &m.tracker, nil)
		m.real.Lock()
		g.endWait()
		h = g.take(n, write, &at)
	}
	m.writer = h
	g.leave()
}

//go:norace
func (m *rwMutex) tryLock(class classTag) bool {
	if !m.real.TryLock() {
		return false
	}
	var at goruntime.Site
	g := enter(&at)
	m.writer = g.take(m.introduce(class, plainRWMutex, &at), write, &at)
	g.leave()
	return true
}

//go:norace
func (m *rwMutex) unlock() {
	m.endWrite()
	m.real.Unlock()
}

//go:norace
func (m *rwMutex) rlock(class classTag) {
	var at goruntime.Site
	g := enter(&at)
	n := m.known()
	if n == nil {
		n = m.introduce(class, plainRWMutex, &at)
	}
	h := g.idle()
	if h == nil {
		h = g.checkOrder(n, read, &at)
	}
	h.fill(n, read, &at)
	if !m.real.TryRLock() {
		h.node = nil
		if acquired := g.beginWait(n, read, &at, &m.tracker, &m.real); !acquired {
			m.real.RLock()
		}
		g.endWait()
		g.take(n, read, &at)
	}
	g.leave()
}

//go:norace
func (m *rwMutex) tryRLock(class classTag) bool {
	if !m.real.TryRLock() {
		return false
	}
	var at goruntime.Site
	g := enter(&at)
	g.take(m.introduce(class, plainRWMutex, &at), read, &at)
	g.leave()
	return true
}

//go:norace
func (m *rwMutex) runlock() {
	n := m.known() // once unlocked, m may be zeroed
	m.real.RUnlock()
	g := enter(nil)
	if n != nil && !g.endRead(n) {
		g.endOthersRead(n)
	}
	g.leave()
}
