// Package errtree decides what a provider's error proves, for the ledger and for the
// test of a Kind.
package errtree

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry"
)

// NotCreated reports whether all of err is so marked. A refusal that is joined to a
// timeout, or that follows an attempt whose error was not kept, proves nothing.
func NotCreated(err error) bool {
	proven := errs.HasOnEveryBranch(errs.NotCreated, err)
	errs.Walk(err, func(err error, _ bool) bool {
		if loop, ok := err.(*retry.Error); ok && loop != nil && loop.Attempts > 1 { //nolint:errorlint // Walk does the unwrapping
			proven = false
		}
		return proven
	})
	return proven
}

// severalWraps is the type of what fmt.Errorf returns for more than one %w. Nothing
// else tells that from a join.
var severalWraps = reflect.TypeOf(fmt.Errorf("%w%w", errors.ErrUnsupported, errors.ErrUnsupported))

// IsOnly reports whether every failure in err is target. Each branch of a join is a
// failure, but the several %w of one fmt.Errorf describe a single one.
func IsOnly(err, target error) (every bool) {
	defer func() { every = recover() == nil && every }() // the methods of a nil pointer may panic
	is := func(err error) bool { return IsOnly(err, target) }
	isNot := func(err error) bool { return err != nil && !is(err) }
	every = errs.Is(err, target)
	errs.Walk(err, func(err error, leaf bool) bool {
		switch e := err.(type) { //nolint:errorlint // Walk does the unwrapping
		case *retry.Error:
			every = every && is(e.Last)
			return false
		case interface{ Unwrap() []error }:
			if reflect.TypeOf(err) == severalWraps {
				every = every && slices.ContainsFunc(e.Unwrap(), is)
				return false
			}
		}
		if all := listed(err); len(all) > 0 {
			every = every && !slices.ContainsFunc(all, isNot)
			return false
		}
		if errs.MatchesItself(err, target) {
			return false
		}
		every = every && !leaf && !errs.NeverClean(err)
		return every
	})
	return every
}

// listed returns the errors of a list that predates errors.Join, and whose Is method
// is content with one of them: Kubernetes' Aggregate, or HashiCorp's multierror.
func listed(err error) []error {
	switch list := err.(type) { //nolint:errorlint // the caller is walking the tree
	case interface{ Errors() []error }:
		return list.Errors()
	case interface{ WrappedErrors() []error }:
		return list.WrappedErrors()
	}
	return nil
}
