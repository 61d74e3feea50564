package ledger

import (
	"errors"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry"
)

var (
	// ErrNotFound is for [Kind.Delete] to return when the provider knows no
	// such resource. The ledger does not take it as proof that it is gone.
	// It may tag the provider's error, as in fmt.Errorf("%w: %w", ErrNotFound, err).
	// In an errors.Join, or another list of errors, every branch must have it.
	ErrNotFound = errors.New("resource not found")

	// ErrInUse is for [Kind.Delete] to return when something still depends
	// on the resource. That is no failure: it is tried again on the next pass.
	ErrInUse = errors.New("resource in use")

	// ErrReleased is returned by [Ledger.Create] for an owner that has been
	// given to [Ledger.Release].
	ErrReleased = errors.New("owner has been released")

	// ErrPending is returned by [Ledger.TryCreate] and [Ledger.TryRelease] in
	// place of a wait. The error says why, and [retry.AfterDelay] says when
	// to call again.
	ErrPending = errors.New("pending")

	// ErrConflict is returned by [Store.Swap] when the key's revision is not
	// the one given.
	ErrConflict = errors.New("revision conflict")
)

// NotCreated marks an error from a create function as proof that the call made
// nothing and never will, as when the provider refuses it for quota. The next
// [Ledger.Create] then need not wait for that call to settle. Never use it for
// a timeout or a broken connection, or for a call that was sent more than once.
// NotCreated(nil) is nil.
//
// The mark counts only if it covers every branch of a joined error, and every %w of
// a fmt.Errorf. It does not count at all if the error is that of a retry loop which
// made several attempts.
func NotCreated(err error) error { return errs.Mark(errs.NotCreated, err) }

// A pendingError is ErrPending with its reason.
type pendingError struct {
	why  string
	last error // a failure that the ledger is retrying, or nil
}

func pending(after time.Duration, why string, last error) error {
	return retry.After(max(after, time.Millisecond), &pendingError{why, last})
}

func (e *pendingError) Error() string { return "pending: " + e.why }

// Is reaches the failure, which is not wrapped: its marks are not for the caller.
func (e *pendingError) Is(target error) bool { return target == ErrPending || errs.Is(e.last, target) }
