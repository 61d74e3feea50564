//go:build !lockorder_off

package lockorder

import (
	"sync"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// A Mutex is a checked [sync.Mutex]. The zero Mutex is unlocked. It must not be
// copied after first use.
//
// Another goroutine may unlock it, but until then it counts as held by the
// goroutine that locked it. See [Mutex.Disown].
type Mutex struct{ mu mutex }

// Lock locks m, blocking until it is free.
func (m *Mutex) Lock() { m.mu.lock(nil) }

// TryLock locks m if it is free, and reports whether it did. It cannot block,
// so it may go against the order.
func (m *Mutex) TryLock() bool { return m.mu.tryLock(nil) }

// Unlock unlocks m. It is a run-time error if m is not locked.
func (m *Mutex) Unlock() { m.mu.unlock() }

// AssertHeld reports [NotHeld] unless the calling goroutine holds m, or another
// goroutine has disowned it.
func (m *Mutex) AssertHeld() { m.mu.assertHeld(nil, plainMutex) }

// Disown says that another goroutine will unlock m, which the caller holds. It
// stays locked, but no longer counts as the caller's. Call Disown before the
// other goroutine can unlock it.
func (m *Mutex) Disown() { m.mu.disown(nil, plainMutex) }

// A MutexOf is a [Mutex] in the class T, usually the type that it guards. An
// order seen for one lock of a class holds for them all, and reports use T's
// name. Locks of one class that are held together are checked one by one.
type MutexOf[T any] struct{ mu mutex }

// Lock is [Mutex.Lock].
func (m *MutexOf[T]) Lock() { m.mu.lock((*T)(nil)) }

// TryLock is [Mutex.TryLock].
func (m *MutexOf[T]) TryLock() bool { return m.mu.tryLock((*T)(nil)) }

// Unlock is [Mutex.Unlock].
func (m *MutexOf[T]) Unlock() { m.mu.unlock() }

// AssertHeld is [Mutex.AssertHeld].
func (m *MutexOf[T]) AssertHeld() { m.mu.assertHeld((*T)(nil), plainMutex) }

// Disown is [Mutex.Disown].
func (m *MutexOf[T]) Disown() { m.mu.disown((*T)(nil), plainMutex) }

type mutex struct {
	real sync.Mutex
	tracker
}

//go:norace
func (m *mutex) lock(class classTag) {
	var at goruntime.Site
	g := enter(&at)
	n := m.known()
	if n == nil {
		n = m.introduce(class, plainMutex, &at)
	}
	h := g.idle()
	if h == nil {
		h = g.checkOrder(n, write, &at)
	}
	h.fill(n, write, &at) // beforehand, to hold the lock for less long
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
func (m *mutex) tryLock(class classTag) bool {
	if !m.real.TryLock() {
		return false
	}
	var at goruntime.Site
	g := enter(&at)
	m.writer = g.take(m.introduce(class, plainMutex, &at), write, &at)
	g.leave()
	return true
}

//go:norace
func (m *mutex) unlock() {
	m.endWrite()
	m.real.Unlock()
}
