package dependency

import (
	"errors"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/marker"
)

// A run that fails with one of these, wrapped or not, asks for something other
// than a restart after backoff. So do [Fatal] and retry.Permanent.
var (
	// ErrBounce asks for an immediate restart, and is not a failure. A run that keeps
	// returning it within a second of its start gets a backoff.
	ErrBounce = marker.Wrap(marker.Bounce, errors.New("restart requested"))

	// ErrMissing asks to be left [Resting] until an input changes.
	ErrMissing = marker.Wrap(marker.Missing, errors.New("something it needs is missing"))

	// ErrUninstall asks to be removed from the engine or set.
	ErrUninstall = marker.Wrap(marker.Uninstall, errors.New("removal requested"))
)

// ErrNotInstalled says that an engine or a set has no such key.
var ErrNotInstalled = errors.New("not installed")

// Fatal marks err as one that stops the nearest engine or set, whose Wait then
// returns it. It returns nil for nil.
func Fatal(err error) error { return marker.Wrap(marker.Fatal, err) }

// split separates a catacomb's error into its first cause and the others.
func split(err error) (first error, later []error) { //nolint:staticcheck // neither result is a failure of its own
	for {
		f, ok := err.(*core.Failure) //nolint:errorlint // a wrapped one is a single cause
		if !ok {
			return err, later
		}
		if len(f.Errs) > 1 {
			later = append([]error{&core.Failure{Errs: f.Errs[1:], Dropped: f.Dropped}}, later...)
		}
		err = f.Errs[0]
	}
}

// join is the reverse of split. First may be nil.
func join(first error, later []error) error {
	if first != nil {
		later = append([]error{first}, later...)
	}
	if len(later) == 0 {
		return nil
	}
	return &core.Failure{Errs: later}
}
