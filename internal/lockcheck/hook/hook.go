// Package hook lets lockorder see who waits for a catacomb, and a catacomb ask
// about locks, without either package importing the other.
package hook

import "sync/atomic"

// A Group is a set of goroutines that can be waited for as one: those of a
// catacomb.
//
// The checker refers to it from a global. So it must be an allocation of its own,
// or the runtime could not prove that the catacomb's goroutines are stuck.
type Group struct {
	// Path names the catacomb. It is set before the group is first used.
	Path string

	// Parent is the group that cannot end before this one has, if any.
	// The chain of parents has no cycle.
	Parent atomic.Pointer[Group]
}

// A Checker follows goroutines into groups and into waits for them.
// Each method speaks of the calling goroutine.
type Checker interface {
	// Join says that g cannot end until the goroutine calls Leave.
	// A goroutine is in at most one group.
	Join(g *Group)
	Leave()

	// Await says that the goroutine is about to block until g has ended,
	// and Resume that it is blocked no longer. If Await panics, as a
	// violation handler may, Resume is not called.
	Await(g *Group)
	Resume()

	// Held describes the locks that the goroutine holds.
	Held() []string

	// The rest is for health probes, and speaks of the whole program.

	// DeadlockStands reports whether a *lockorder.Violation is a Deadlock whose
	// goroutines are still waiting for each other.
	DeadlockStands(violation error) bool

	// HungWaits returns one for each of up to ten mutexes.
	HungWaits() []HungWait
}

// A HungWait has passed its limit, and its mutex is held by the waiter or by a
// goroutine that has exited.
type HungWait struct {
	Worker string // the waiter's path, if it has one
	Text   string // who waits for what, and why in vain
	Since  int64  // when it began, in real nanoseconds since 1970
}

// Locks is set by lockorder as it is initialised. It is nil in a program that
// does not check its locks.
var Locks Checker
