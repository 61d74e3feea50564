// Package errtree decides what a provider's error proves, for the ledger and for the
// test of a Kind.
package errtree

import (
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

// IsOnly reports whether every branch of err is target.
func IsOnly(err, target error) bool {
	every := errs.Is(err, target)
	errs.Walk(err, func(err error, leaf bool) bool {
		switch loop, isLoop := err.(*retry.Error); { //nolint:errorlint // Walk does the unwrapping
		case isLoop && loop != nil:
			every = every && IsOnly(loop.Last, target)
			return false
		case errs.MatchesItself(err, target):
			return false
		case leaf, errs.NeverClean(err):
			every = false
		}
		return every
	})
	return every
}
