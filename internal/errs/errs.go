// Package errs holds the errors that the packages of this module share, the marks
// that an error carries to the loop above it, and the walk over an error's tree.
package errs

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Package catacomb exports and documents these.
var (
	ErrDying        = errors.New("catacomb is dying")
	ErrEnded        = errors.New("ended while still wanted")
	ErrOwned        = errors.New("worker already has an owner")
	ErrNotInvoked   = errors.New("catacomb has not been invoked")
	ErrUnregistered = errors.New("not registered")
)

// A Failure is the error of a dead catacomb. The catacomb has already left out
// the clean ends, so a Failure is never one, whatever it wraps.
type Failure struct {
	Errs    []error // at least one, and the first cause first
	Dropped int     // how many more there were
}

func (f *Failure) Error() string {
	var b strings.Builder
	for i, err := range f.Errs {
		if i > 0 {
			b.WriteString("; also ")
		}
		fmt.Fprint(&b, err)
	}
	if f.Dropped > 0 {
		fmt.Fprintf(&b, "; and %d more", f.Dropped)
	}
	return b.String()
}

func (f *Failure) Unwrap() []error { return f.Errs }

// A PanicError is catacomb.PanicError.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// A StuckError is catacomb.StuckError.
type StuckError struct {
	Workers []StuckWorker
	Cause   error
}

// A StuckWorker is catacomb.StuckWorker.
type StuckWorker struct {
	Path   string
	For    time.Duration
	Status string
	Stack  string
}

// maxStuck is how many workers a StuckError's text names.
const maxStuck = 10

// Error names the workers on its first line, and gives their stacks below.
func (e *StuckError) Error() string {
	shown := e.Workers[:min(len(e.Workers), maxStuck)]
	var b strings.Builder
	b.WriteString("stuck stopping")
	separator := ": "
	for _, w := range shown {
		fmt.Fprintf(&b, "%s%s for %v", separator, w.Path, w.For.Round(time.Millisecond))
		if w.Status != "" {
			fmt.Fprintf(&b, " (%s)", w.Status)
		}
		separator = ", "
	}
	if more := len(e.Workers) - len(shown); more > 0 {
		fmt.Fprintf(&b, ", and %d more", more)
	}
	if e.Cause != nil {
		fmt.Fprintf(&b, ": %v", e.Cause)
	}
	for _, w := range shown {
		if w.Stack != "" {
			fmt.Fprintf(&b, "\n\n%s is at:\n%s", w.Path, strings.TrimSpace(w.Stack))
		}
	}
	return b.String()
}

// Unwrap returns Cause.
func (e *StuckError) Unwrap() error { return e.Cause }
