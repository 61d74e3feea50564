package dependency

import (
	"errors"

	"github.com/sexton/sexton/internal/errs"
)

// A run that fails with one of these, wrapped or not, asks for something other
// than a restart after backoff. So do [Fatal] and retry.Permanent.
var (
	// ErrBounce asks for an immediate restart, and is not a failure. A run that keeps
	// returning it within a second of its start gets a backoff.
	ErrBounce = errs.Mark(errs.Bounce, errors.New("restart requested"))

	// ErrMissing asks to be left [Resting] until an input changes.
	ErrMissing = errs.Mark(errs.Missing, errors.New("something it needs is missing"))

	// ErrUninstall asks to be removed from the engine or set.
	ErrUninstall = errs.Mark(errs.Uninstall, errors.New("removal requested"))
)

// ErrNotInstalled says that an engine or a set has no such key.
var ErrNotInstalled = errors.New("not installed")

// Fatal marks err as one that stops the nearest engine or set, whose Wait then
// returns it. It returns nil for nil.
//
// It counts wherever in a run it comes from, and whatever else is happening to the run.
// A Filter can replace it as a first cause. And a run that is being stopped may pass on
// the cancellation: Fatal(ctx.Err()) is a clean stop, as ctx.Err() is.
func Fatal(err error) error { return errs.Mark(errs.Fatal, err) }
