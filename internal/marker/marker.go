// Package marker holds the marks that an error carries to the loop above it,
// such as "do not retry", and the rules by which a loop finds and spends them.
//
// The search is not errors.As: it stops at a panic, a stuck shutdown and a spent
// mark, and follows only a catacomb's first cause, while errors.Is and errors.As
// still reach everything.
package marker

import (
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
)

// A Kind is what a mark asks for.
type Kind int

// The kinds of mark.
const (
	Permanent Kind = iota
	After
	Fatal
	Bounce
	Missing
	Uninstall
	NotCreated
	all Kind = -1
)

// A Mark is an error that reads as the one it wraps.
type Mark struct {
	Kind  Kind
	Delay time.Duration // of After
	Err   error
}

func (m *Mark) Error() string { return fmt.Sprint(m.Err) }
func (m *Mark) Unwrap() error { return m.Err }

// Wrap marks err, unless it is nil.
func Wrap(kind Kind, err error) error {
	if err == nil {
		return nil
	}
	return &Mark{Kind: kind, Err: err}
}

type spent struct {
	kind Kind
	err  error
}

func (s *spent) Error() string { return fmt.Sprint(s.err) }
func (s *spent) Unwrap() error { return s.err }

// Spend hides the outermost mark of one kind in err.
func Spend(kind Kind, err error) error {
	if err == nil {
		return nil
	}
	return &spent{kind, err}
}

// SpendAll hides every mark in err.
func SpendAll(err error) error { return Spend(all, err) }

// Has reports whether err carries a mark of the kind.
func Has(kind Kind, err error) bool { return find(kind, err, 0) != nil }

// Floor returns the delay that err's After mark asks for, or 0.
func Floor(err error) time.Duration {
	if m := find(After, err, 0); m != nil {
		return m.Delay
	}
	return 0
}

// find returns the outermost mark of the kind, past the first skip. Of joined
// ones it returns that with the longest delay.
func find(kind Kind, err error, skip int) *Mark {
	defer func() { _ = recover() }() // Unwrap of a nil pointer
	for err != nil {
		switch e := err.(type) { //nolint:errorlint // this is the walk
		case *catacomb.PanicError, *catacomb.StuckError:
			return nil
		case *core.Failure:
			err = e.Errs[0]
		case *spent:
			switch e.kind {
			case all:
				return nil
			case kind:
				skip++
			}
			err = e.err
		case *Mark:
			if e.Kind == kind {
				if skip == 0 {
					return e
				}
				skip--
			}
			err = e.Err
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			var longest *Mark
			for _, branch := range e.Unwrap() {
				if m := find(kind, branch, skip); m != nil && (longest == nil || m.Delay > longest.Delay) {
					longest = m
				}
			}
			return longest
		default:
			return nil
		}
	}
	return nil
}
