package catacomb

import "github.com/sexton/sexton/internal/errs"

var (
	// ErrDying says that a catacomb has started dying, so it takes on nothing new.
	ErrDying = errs.ErrDying

	// ErrEnded says that something meant to run until it was killed ended by
	// itself, without an error.
	ErrEnded = errs.ErrEnded

	// ErrOwned says that a worker has another owner, or would come to own itself.
	ErrOwned = errs.ErrOwned

	// ErrNotInvoked says that a catacomb was used before [Invoke].
	ErrNotInvoked = errs.ErrNotInvoked

	// ErrUnregistered says that an inert worker was used before a catacomb took it.
	// Only one of this package will do. To give the worker to an owner of another
	// library, list it in a [Plan] and give that owner the plan's Site.
	ErrUnregistered = errs.ErrUnregistered
)

// A PanicError is a panic, or a [runtime.Goexit], in a worker's code. A pointer to
// it is an error, which unwraps to Value if that is one. Its fields are:
//
//	Value any    // what was passed to panic
//	Stack []byte // the goroutine's stack at that moment
type PanicError = errs.PanicError

// A StuckError says that a worker did not stop in time, and who is blocking it.
// A pointer to it is an error, which unwraps to Cause. Its text names the workers on
// the first line, and gives their stacks below. Its fields are:
//
//	Workers []StuckWorker // those that have not stopped, without any that only wait for them
//	Cause   error         // the worker's failure so far, or else the context's error
type StuckError = errs.StuckError

// A StuckWorker is a worker or a task that has not stopped. Its fields are:
//
//	Path   string
//	For    time.Duration // since it was told to stop
//	Status string        // see SetStatus
//	Stack  string        // of each of its goroutines
type StuckWorker = errs.StuckWorker
