//go:build !lockorder_off

package lockorder

import (
	"sync"

	"github.com/sexton/sexton/internal/lockcheck"
)

// A Mutex is a checked [sync.Mutex]. The zero Mutex is unlocked. It must not be
// copied after first use.
//
// Another goroutine may unlock it, but until then it counts as held by the
// goroutine that locked it. See [Mutex.Disown].
type Mutex struct{ mu mutex }

// Lock locks m, blocking until it is free.
func (m *Mutex) Lock() { m.mu.state.Lock(&m.mu.real, nil) }

// TryLock locks m if it is free, and reports whether it did. It cannot block,
// so it may go against the order.
func (m *Mutex) TryLock() bool { return m.mu.state.TryLock(&m.mu.real, nil) }

// Unlock unlocks m. It is a run-time error if m is not locked.
func (m *Mutex) Unlock() { m.mu.state.Unlock(&m.mu.real) }

// AssertHeld reports [NotHeld] unless the calling goroutine holds m, or another
// goroutine has disowned it.
func (m *Mutex) AssertHeld() { m.mu.state.AssertHeld(nil, lockcheck.KindMutex) }

// Disown says that another goroutine will unlock m, which the caller holds. It
// stays locked, but no longer counts as the caller's. Call Disown before the
// other goroutine can unlock it.
func (m *Mutex) Disown() { m.mu.state.Disown(nil, lockcheck.KindMutex) }

// A MutexOf is a [Mutex] in the class T, usually the type that it guards. An
// order seen for one lock of a class holds for them all, and reports use T's
// name. Locks of one class that are held together are checked one by one.
type MutexOf[T any] struct{ mu mutex }

// Lock is [Mutex.Lock].
func (m *MutexOf[T]) Lock() { m.mu.state.Lock(&m.mu.real, (*T)(nil)) }

// TryLock is [Mutex.TryLock].
func (m *MutexOf[T]) TryLock() bool { return m.mu.state.TryLock(&m.mu.real, (*T)(nil)) }

// Unlock is [Mutex.Unlock].
func (m *MutexOf[T]) Unlock() { m.mu.state.Unlock(&m.mu.real) }

// AssertHeld is [Mutex.AssertHeld].
func (m *MutexOf[T]) AssertHeld() { m.mu.state.AssertHeld((*T)(nil), lockcheck.KindMutex) }

// Disown is [Mutex.Disown].
func (m *MutexOf[T]) Disown() { m.mu.state.Disown((*T)(nil), lockcheck.KindMutex) }

type mutex struct {
	real  sync.Mutex
	state lockcheck.State
}
