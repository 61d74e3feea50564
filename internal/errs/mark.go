package errs

import (
	"fmt"
	"time"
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

// A mark is a request to the loop above, such as "do not retry". It has the text
// of the error that it wraps.
type mark struct {
	kind  Kind
	delay time.Duration // of After
	err   error
}

func (m *mark) Error() string { return fmt.Sprint(m.err) }
func (m *mark) Unwrap() error { return m.err }

// Mark marks err, unless it is nil.
func Mark(kind Kind, err error) error {
	if err == nil {
		return nil
	}
	return &mark{kind: kind, err: err}
}

// MarkAfter marks err, which is not nil, with a delay.
func MarkAfter(d time.Duration, err error) error { return &mark{After, d, err} }

type consumed struct {
	kind Kind
	err  error
}

func (c *consumed) Error() string { return fmt.Sprint(c.err) }
func (c *consumed) Unwrap() error { return c.err }

// Consume hides the outermost mark of one kind in err, so that only the nearest
// loop acts on it. [errors.Is] and [errors.As] still reach everything.
func Consume(kind Kind, err error) error {
	if err == nil {
		return nil
	}
	return &consumed{kind, err}
}

// ConsumeAll hides every mark in err.
func ConsumeAll(err error) error { return Consume(all, err) }

// Has reports whether err carries a mark of the kind.
func Has(kind Kind, err error) bool { return find(kind, err, 0) != nil }

// HasOnEveryBranch is [Has], but false if a branch of err lacks the mark.
func HasOnEveryBranch(kind Kind, err error) bool {
	every := Has(kind, err)
	Walk(err, func(err error, leaf bool) bool {
		every = every && !leaf
		m, ok := err.(*mark) //nolint:errorlint // errors.As is content with one branch
		return every && (!ok || m.kind != kind)
	})
	return every
}

// Delay returns what err's After mark asks for, or 0.
func Delay(err error) time.Duration {
	if m := find(After, err, 0); m != nil {
		return m.delay
	}
	return 0
}

// find returns the outermost mark of the kind, past the first skip. Of joined
// ones it returns that with the longest delay. It does not look inside a panic or
// a stuck shutdown, nor at a catacomb's later errors.
func find(kind Kind, err error, skip int) (longest *mark) {
	Walk(err, func(err error, _ bool) bool {
		var found *mark
		switch e := err.(type) { //nolint:errorlint // Walk does the unwrapping
		case *PanicError, *StuckError:
		case *Failure:
			found = find(kind, e.Errs[0], skip)
		case *consumed:
			if e.kind != kind {
				return e.kind != all
			}
			found = find(kind, e.err, skip+1)
		case *mark:
			if e.kind != kind {
				return true
			}
			if found = e; skip > 0 {
				found = find(kind, e.err, skip-1)
			}
		default:
			return true
		}
		if found != nil && (longest == nil || found.delay > longest.delay) {
			longest = found
		}
		return false
	})
	return longest
}
