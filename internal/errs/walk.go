package errs

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gopkg.in/tomb.v2"
)

// Walk calls visit for err and, where that returns true, for the errors that it
// wraps, depth first. A leaf wraps nothing, or has an Unwrap method that panics,
// as that of a nil pointer does.
func Walk(err error, visit func(err error, leaf bool) (descend bool)) {
	for err != nil {
		one, many := unwrap(err)
		if !visit(err, one == nil && !slices.ContainsFunc(many, isError)) {
			return
		}
		for _, branch := range many {
			Walk(branch, visit)
		}
		err = one
	}
}

func isError(err error) bool { return err != nil }

func unwrap(err error) (one error, many []error) { //nolint:staticcheck // neither result is a failure of its own
	defer func() { _ = recover() }()
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case interface{ Unwrap() error }:
		return e.Unwrap(), nil
	case interface{ Unwrap() []error }:
		return nil, e.Unwrap()
	}
	return nil, nil
}

// Is is [errors.Is], but false where an Unwrap method panics.
func Is(err, target error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
}

// As is [errors.AsType], but false where an Unwrap method panics.
func As[E error](err error) (E, bool) {
	defer func() { _ = recover() }()
	return errors.AsType[E](err)
}

// MatchesItself reports whether err is target, or says that it is, whatever it
// wraps. It is false where an Is method panics.
func MatchesItself(err, target error) bool {
	defer func() { _ = recover() }()
	self, ok := err.(interface{ Is(error) bool })
	return err == target || ok && self.Is(target) //nolint:errorlint // the caller is walking the tree
}

// Text returns err's text, even if its Error method panics, as that of a nil pointer
// does. The method may block.
func Text(err error) string { return fmt.Sprint(err) }

// NeverClean reports whether err itself is a failure, whatever it wraps.
func NeverClean(err error) bool {
	switch err.(type) { //nolint:errorlint // the caller is walking the tree
	case *Failure, *PanicError, *StuckError:
		return true
	}
	return false
}

// IsClean reports whether every branch of err ends in a request to stop.
func IsClean(err error) bool {
	if err == context.Canceled { //nolint:errorlint // the common case, made quick
		return true
	}
	clean := err != nil
	Walk(err, func(err error, leaf bool) bool {
		if NeverClean(err) || leaf && !Is(err, context.Canceled) && !IsDying(err) && !isSignal(err) {
			clean = false
		}
		return clean
	})
	return clean
}

// IsDying reports whether err wraps a catacomb's or a tomb's ErrDying.
func IsDying(err error) bool { return Is(err, ErrDying) || Is(err, tomb.ErrDying) }

// isSignal reports whether err is the cause with which signal.NotifyContext
// cancels. In Go 1.26.0 that does not match context.Canceled.
func isSignal(err error) bool { return reflect.TypeOf(err).PkgPath() == "os/signal" }

// Split returns the first cause of a catacomb's error, and the other errors.
func Split(err error) (first error, later []error) { //nolint:staticcheck // neither result is a failure of its own
	var rest Failure
	Walk(err, func(err error, _ bool) bool {
		f, nested := err.(*Failure) //nolint:errorlint // a wrapped one is a single cause
		switch {
		case first != nil:
			rest.Errs = append(rest.Errs, err)
		case nested:
			rest.Dropped += f.Dropped
		default:
			first = err
		}
		return first == nil
	})
	if len(rest.Errs) == 0 {
		return first, nil
	}
	return first, []error{&Failure{rest.Errs, rest.Dropped}}
}

// Join is the reverse of [Split]. First may be nil.
func Join(first error, later []error) error {
	if first != nil {
		later = append([]error{first}, later...)
	}
	if len(later) == 0 {
		return nil
	}
	return &Failure{Errs: later}
}
