//go:build !lockorder_off

package lockorder

import "github.com/sexton/sexton/internal/lockcheck"

// Before declares that locks of the class A are taken before those of the class
// B. Asking for an A while holding a B, in any mode, is then an [Inversion] even
// if the right order has never run. Declarations add up, and last for the life
// of the process; make them in an init function.
//
// Before panics if A and B are the same type.
func Before[A, B any]() {
	checkDistinct[A, B]()
	lockcheck.Declare((*A)(nil), (*B)(nil))
}

// AssertNoneHeld reports [Held] if the calling goroutine holds any checked lock
// or semaphore. Call it before whatever may block or call back: what names that
// in the report, as in "calling the event handlers".
func AssertNoneHeld(what string) { lockcheck.AssertNoneHeld(what) }
