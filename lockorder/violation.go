package lockorder

import (
	"strconv"
	"time"
)

// A Kind is a kind of [Violation].
type Kind int

const (
	// Inversion is a cycle in the order in which locks have been taken. It is
	// reported before the acquisition that closes the cycle blocks.
	Inversion Kind = iota + 1

	// Reentry is a goroutine asking for a lock that it holds, in either mode.
	// Even a second RLock deadlocks if a writer arrives after the first.
	// A goroutine that then waits for itself is a LongWait, not a Deadlock,
	// since another may be about to unlock.
	Reentry

	// Deadlock is a cycle of goroutines that are waiting for each other now,
	// through locks or through waits for catacombs.
	Deadlock

	// LongWait is any other wait for a mutex that passes the limit set by
	// [SetLongWait]. It is reported once for all the waits behind one hold, and for
	// one lock or class about once in each period of the limit at most.
	LongWait

	// Held is a failed [AssertNoneHeld].
	Held

	// NotHeld is a failed AssertHeld or AssertRHeld, or a Disown by a goroutine
	// that does not hold the lock.
	NotHeld

	// Abandoned is a lock still held by a goroutine that has exited.
	// Only package lockordertest looks for these.
	Abandoned

	// Stuck is goroutines that the runtime has proved can never wake, of which one
	// waits for a mutex, holds a lock or runs a test. The wait may be for anything:
	// a channel, a WaitGroup, a Cond. It needs Go 1.27, or Go 1.26 with
	// GOEXPERIMENT=goroutineleakprofile. The checker looks when it reports a
	// LongWait, and in a test when a wait for a mutex passes 100 ms.
	Stuck
)

var kindNames = [...]string{"", "Inversion", "Reentry", "Deadlock", "LongWait", "Held", "NotHeld", "Abandoned", "Stuck"}

// String returns the name of the constant, such as "Inversion".
func (k Kind) String() string {
	if k < Inversion || int(k) >= len(kindNames) {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return kindNames[k]
}

// A Violation is a misuse of locks. Its Error method gives the whole report.
type Violation struct {
	Kind Kind

	// Locks names what is involved, in the order of the cycle if there is one.
	// A class has the name of its type, and a semaphore the name it was given.
	// A plain lock has a number and the line that first locked it, as in
	// "Mutex#7 (cache.go:42)". A catacomb is "catacomb" and its path.
	Locks []string

	// Workers has the paths of the workers and tasks whose goroutines the report names.
	Workers []string

	// Time is when it was found, in real time even in a [testing/synctest] bubble.
	Time time.Time

	details //nolint:unused,nolintlint // only with lockorder_off
}

// Error returns the report: one line that says what is wrong, then who took
// what and where, then what to do about it.
func (v Violation) Error() string { return v.text() }
