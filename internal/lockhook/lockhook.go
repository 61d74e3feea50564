// Package lockhook gives lockordertest the control over lockorder that users
// do not have.
package lockhook

// A Scope is a span of time with its own violations, in which the checker
// starts from nothing learned or reported. Scopes nest.
type Scope interface {
	// Violations returns those reported in the scope. Each is a
	// lockorder.Violation.
	Violations() []error

	// Close reports the locks that were taken in the scope by goroutines that
	// have since exited, and then brings back what was there before.
	Close()
}

// Open starts a Scope. Each violation in it goes to observe, not to the default
// log, and then to any handler set in the scope. hangs says that the goroutine
// is about to block for good.
//
// Open is set by lockorder as it is initialised, unless checking is off.
var Open func(observe func(violation error, hangs bool)) Scope
