//go:build !lockorder_off

package lockorder

import (
	"cmp"
	"context"

	"github.com/sexton/sexton/internal/lockcheck"
)

// A Semaphore is a checked semaphore.Weighted. Make one with [NewSemaphore].
//
// It is ordered like a lock, but acquiring it twice is no [Reentry] and waiting
// for it is no [LongWait]. Once a goroutine releases weight that it did not
// acquire, the semaphore is taken for a signal between goroutines, and is no
// longer checked. A cycle of waits through it is a [Deadlock] even if a context
// would end one of them later.
type Semaphore struct{ s lockcheck.Semaphore }

// NewSemaphore returns a semaphore with a total weight of n, which reports call
// by the given name. It panics if n is negative.
func NewSemaphore(name string, n int64) *Semaphore {
	checkSize(name, n)
	s := new(Semaphore)
	s.s.Init(cmp.Or(name, "semaphore"), n)
	return s
}

// Acquire takes a weight of n, blocking until that is free or ctx ends. If ctx
// ends first it returns ctx.Err() and takes nothing.
func (s *Semaphore) Acquire(ctx context.Context, n int64) error { return s.s.Acquire(ctx, n) }

// TryAcquire takes a weight of n if that would not block, and reports whether
// it did.
func (s *Semaphore) TryAcquire(n int64) bool { return s.s.TryAcquire(n) }

// Release gives back a weight of n. It panics if that is more than is held.
func (s *Semaphore) Release(n int64) { s.s.Release(n) }
