package ledger

import (
	"errors"

	"github.com/sexton/sexton/internal/errs"
)

var (
	// ErrNotFound is for [Kind.Delete] to return when the provider knows no
	// such resource. The ledger does not take it as proof that it is gone.
	ErrNotFound = errors.New("resource not found")

	// ErrInUse is for [Kind.Delete] to return when something still depends
	// on the resource. It is tried again on the next pass, without backoff.
	ErrInUse = errors.New("resource in use")

	// ErrReleased is returned by [Ledger.Create] for an owner that has been
	// given to [Ledger.Release].
	ErrReleased = errors.New("owner has been released")

	// ErrConflict is returned by [Store.Swap] when the key's revision is not
	// the one given.
	ErrConflict = errors.New("revision conflict")
)

// NotCreated marks an error from a create function as proof that the call made
// nothing and never will, as when the provider refuses it for quota. The next
// [Ledger.Create] then need not wait for that call to settle. Never use it for
// a timeout or a broken connection. NotCreated(nil) is nil.
func NotCreated(err error) error { return errs.Mark(errs.NotCreated, err) }

// isNotCreated reports whether all of err is marked. A marked error joined to
// a timeout, say from two tries inside one create function, proves nothing.
func isNotCreated(err error) bool { return errs.HasOnEveryBranch(errs.NotCreated, err) }
