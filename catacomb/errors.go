package catacomb

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/internal/core"
)

var (
	// ErrDying says that a catacomb has started dying, so it takes on nothing new.
	ErrDying = errors.New("catacomb is dying")

	// ErrEnded says that something meant to run until it was killed ended by
	// itself, without an error.
	ErrEnded = errors.New("ended while still wanted")

	// ErrOwned says that a worker has another owner, or would come to own itself.
	ErrOwned = errors.New("worker already has an owner")

	// ErrNotInvoked says that a catacomb was used before [Invoke].
	ErrNotInvoked = core.ErrNotInvoked

	// ErrUnregistered says that an inert worker was used before a catacomb took it.
	ErrUnregistered = core.ErrUnregistered
)

// maxErrors is how many later causes, and how many errors of cleanups, are kept.
const maxErrors = 32

// An errorLog is what has gone wrong in a catacomb so far. Its slices are only
// appended to or replaced, so a copy can be read without the lock.
type errorLog struct {
	causes, cleanups []error
	dropped          int
	expired          bool  // the dying began with the context's deadline
	interrupted      error // Work's clean end, which may say how far it got
}

func (l *errorLog) addCause(path string, err error) {
	if l.expired && err == context.DeadlineExceeded { //nolint:errorlint // a wrapped one has more to say
		return
	}
	// Work often returns the very failure of a child that it was reading from.
	if f, ok := err.(*core.Failure); ok && slices.Contains(l.causes, error(f)) { //nolint:errorlint // as above
		return
	}
	l.add(&l.causes, 1+maxErrors, from(path, err))
}

func (l *errorLog) addFirstCause(path string, err error) {
	if l.expired {
		l.addCause(path, err)
		return
	}
	later := *l
	l.causes = []error{from(path, err)}
	for _, err := range later.causes {
		if err != l.causes[0] { //nolint:errorlint // both are pointers, from from
			l.add(&l.causes, 1+maxErrors, err)
		}
	}
}

func (l *errorLog) addCleanup(path string, err error) {
	l.add(&l.cleanups, maxErrors, from(path, err))
}

func (l *errorLog) add(list *[]error, limit int, err error) {
	if len(*list) < limit {
		*list = append(*list, err)
	} else {
		l.dropped++
	}
}

func (l *errorLog) failed() bool { return len(l.causes)+len(l.cleanups) > 0 }

// result returns what Wait would. It may call the errors' methods.
func (l *errorLog) result() error {
	errs := slices.Concat(l.causes, l.cleanups)
	switch {
	case len(errs) == 0 && l.expired:
		return context.DeadlineExceeded
	case len(errs) == 0:
		return nil
	case l.expired && !is(errs[0], context.DeadlineExceeded):
		errs = slices.Insert(errs, 0, context.DeadlineExceeded)
	}
	return &core.Failure{Errs: errs, Dropped: l.dropped}
}

// A pathError is an error with the path of the worker it came from.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string {
	if e.path == "" {
		return fmt.Sprint(e.err)
	}
	return fmt.Sprintf("%s: %v", e.path, e.err)
}

func (e *pathError) Unwrap() error { return e.err }

// from adds a path to an error that does not start with one.
func from(path string, err error) error {
	if f, ok := err.(*core.Failure); ok { //nolint:errorlint // a wrapped one starts with other words
		return f
	}
	return &pathError{path, err}
}

// is is errors.Is for goroutines that must outlast an Unwrap that panics, as
// that of a nil pointer does.
func is(err, target error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
}

// isClean reports whether every branch of err ends in a request to stop.
func isClean(err error) bool {
	if err == context.Canceled { //nolint:errorlint // the common case, made quick
		return true
	}
	defer func() { _ = recover() }() // see is
	switch e := err.(type) {         //nolint:errorlint // this is the walk
	case *core.Failure, *PanicError, *StuckError:
		return false
	case interface{ Unwrap() error }:
		if inner := e.Unwrap(); inner != nil {
			return isClean(inner)
		}
	case interface{ Unwrap() []error }:
		if inner := e.Unwrap(); len(inner) > 0 {
			return !slices.ContainsFunc(inner, func(err error) bool { return !isClean(err) })
		}
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, ErrDying) || errors.Is(err, tomb.ErrDying) || isSignal(err)
}

// isSignal reports whether err is the cause with which signal.NotifyContext
// cancels. In Go 1.26.0 that does not match context.Canceled.
func isSignal(err error) bool { return err != nil && reflect.TypeOf(err).PkgPath() == "os/signal" }
