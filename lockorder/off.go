//go:build lockorder_off

package lockorder

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The locks embed sync's, under names that are not exported, so that their
// methods are inlined just as sync's are.
type (
	mutex   = sync.Mutex
	rwMutex = sync.RWMutex
)

// A Mutex is a [sync.Mutex].
type Mutex struct{ mutex }

// AssertHeld does nothing.
func (*Mutex) AssertHeld() {}

// Disown does nothing.
func (*Mutex) Disown() {}

// A MutexOf is a [sync.Mutex].
type MutexOf[T any] struct{ mutex }

// AssertHeld does nothing.
func (*MutexOf[T]) AssertHeld() {}

// Disown does nothing.
func (*MutexOf[T]) Disown() {}

// An RWMutex is a [sync.RWMutex].
type RWMutex struct{ rwMutex }

// AssertHeld does nothing.
func (*RWMutex) AssertHeld() {}

// AssertRHeld does nothing.
func (*RWMutex) AssertRHeld() {}

// Disown does nothing.
func (*RWMutex) Disown() {}

// An RWMutexOf is a [sync.RWMutex].
type RWMutexOf[T any] struct{ rwMutex }

// AssertHeld does nothing.
func (*RWMutexOf[T]) AssertHeld() {}

// AssertRHeld does nothing.
func (*RWMutexOf[T]) AssertRHeld() {}

// Disown does nothing.
func (*RWMutexOf[T]) Disown() {}

// A Semaphore is a [semaphore.Weighted].
type Semaphore struct{ real *semaphore.Weighted }

// NewSemaphore returns a semaphore with a total weight of n.
func NewSemaphore(name string, n int64) *Semaphore {
	checkSize(name, n)
	return &Semaphore{semaphore.NewWeighted(n)}
}

// Acquire is [semaphore.Weighted.Acquire].
func (s *Semaphore) Acquire(ctx context.Context, n int64) error { return s.real.Acquire(ctx, n) }

// TryAcquire is [semaphore.Weighted.TryAcquire].
func (s *Semaphore) TryAcquire(n int64) bool { return s.real.TryAcquire(n) }

// Release is [semaphore.Weighted.Release].
func (s *Semaphore) Release(n int64) { s.real.Release(n) }

// Before only checks that A and B differ.
func Before[A, B any]() { checkDistinct[A, B]() }

// AssertNoneHeld does nothing.
func AssertNoneHeld(what string) {}

// SetHandler does nothing.
func SetHandler(h func(Violation)) (restore func()) { return func() {} }

// SetLongWait does nothing.
func SetLongWait(d time.Duration) (restore func()) { return func() {} }

type details struct{} //nolint:unused // Violation embeds it in every build

func (v Violation) text() string {
	return "lockorder: " + v.Kind.String() + ": " + strings.Join(v.Locks, ", ")
}

// Violations returns nil.
func Violations() []Violation { return nil }
