//go:build !lockorder_off

package lockorder

import (
	"sync"

	"github.com/sexton/sexton/internal/lockcheck"
)

// An RWMutex is a checked [sync.RWMutex]. The zero RWMutex is unlocked. It must
// not be copied after first use.
//
// Readers can deadlock with each other, since a waiting writer keeps new ones
// out. So the order of read locks matters too, once Lock has been called.
type RWMutex struct{ mu rwMutex }

// Lock locks m for writing, blocking until it is free.
func (m *RWMutex) Lock() { m.mu.state.WLock(&m.mu.real, nil) }

// TryLock locks m for writing if it is free, and reports whether it did.
func (m *RWMutex) TryLock() bool { return m.mu.state.TryWLock(&m.mu.real, nil) }

// Unlock undoes Lock. It is a run-time error if m is not locked for writing.
func (m *RWMutex) Unlock() { m.mu.state.WUnlock(&m.mu.real) }

// RLock locks m for reading, blocking while a writer holds it or waits for it.
func (m *RWMutex) RLock() { m.mu.state.RLock(&m.mu.real, nil) }

// TryRLock locks m for reading if that would not block, and reports whether it did.
func (m *RWMutex) TryRLock() bool { return m.mu.state.TryRLock(&m.mu.real, nil) }

// RUnlock undoes one RLock. It is a run-time error if m is not locked for reading.
func (m *RWMutex) RUnlock() { m.mu.state.RUnlock(&m.mu.real) }

// RLocker returns a Locker whose Lock and Unlock call RLock and RUnlock.
func (m *RWMutex) RLocker() sync.Locker { return (*rlocker)(m) }

// AssertHeld reports [NotHeld] unless the calling goroutine holds m for
// writing, or another goroutine has disowned such a hold.
func (m *RWMutex) AssertHeld() { m.mu.state.AssertHeld(nil, lockcheck.KindRWMutex) }

// AssertRHeld is like AssertHeld, but a hold in either mode will do.
func (m *RWMutex) AssertRHeld() { m.mu.state.AssertRHeld(&m.mu.real, nil) }

// Disown is like [Mutex.Disown], for the caller's hold in either mode.
func (m *RWMutex) Disown() { m.mu.state.Disown(nil, lockcheck.KindRWMutex) }

type rlocker RWMutex

func (r *rlocker) Lock()   { r.mu.state.RLock(&r.mu.real, nil) }
func (r *rlocker) Unlock() { r.mu.state.RUnlock(&r.mu.real) }

// An RWMutexOf is an [RWMutex] in the class T. See [MutexOf].
type RWMutexOf[T any] struct{ mu rwMutex }

// Lock is [RWMutex.Lock].
func (m *RWMutexOf[T]) Lock() { m.mu.state.WLock(&m.mu.real, (*T)(nil)) }

// TryLock is [RWMutex.TryLock].
func (m *RWMutexOf[T]) TryLock() bool { return m.mu.state.TryWLock(&m.mu.real, (*T)(nil)) }

// Unlock is [RWMutex.Unlock].
func (m *RWMutexOf[T]) Unlock() { m.mu.state.WUnlock(&m.mu.real) }

// RLock is [RWMutex.RLock].
func (m *RWMutexOf[T]) RLock() { m.mu.state.RLock(&m.mu.real, (*T)(nil)) }

// TryRLock is [RWMutex.TryRLock].
func (m *RWMutexOf[T]) TryRLock() bool { return m.mu.state.TryRLock(&m.mu.real, (*T)(nil)) }

// RUnlock is [RWMutex.RUnlock].
func (m *RWMutexOf[T]) RUnlock() { m.mu.state.RUnlock(&m.mu.real) }

// RLocker is [RWMutex.RLocker].
func (m *RWMutexOf[T]) RLocker() sync.Locker { return (*rlockerOf[T])(m) }

// AssertHeld is [RWMutex.AssertHeld].
func (m *RWMutexOf[T]) AssertHeld() { m.mu.state.AssertHeld((*T)(nil), lockcheck.KindRWMutex) }

// AssertRHeld is [RWMutex.AssertRHeld].
func (m *RWMutexOf[T]) AssertRHeld() { m.mu.state.AssertRHeld(&m.mu.real, (*T)(nil)) }

// Disown is [RWMutex.Disown].
func (m *RWMutexOf[T]) Disown() { m.mu.state.Disown((*T)(nil), lockcheck.KindRWMutex) }

type rlockerOf[T any] RWMutexOf[T]

func (r *rlockerOf[T]) Lock()   { r.mu.state.RLock(&r.mu.real, (*T)(nil)) }
func (r *rlockerOf[T]) Unlock() { r.mu.state.RUnlock(&r.mu.real) }

type rwMutex struct {
	real  sync.RWMutex
	state lockcheck.State
}
