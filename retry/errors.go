package retry

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/errs"
)

var (
	// ErrExhausted says that [Policy.Attempts] ran out.
	ErrExhausted = errors.New("out of attempts")

	// ErrStalled says that the reason did not change for [Wait.Stall].
	ErrStalled = errors.New("no progress")
)

// Permanent marks err as one that retrying cannot fix. It returns nil for nil.
//
// Only the nearest loop acts on the mark: it stops, and returns the error unmarked.
// To pass another mark out of [Do], even a second Permanent, wrap it in this one.
// A dependency.Fatal error needs no wrapping.
func Permanent(err error) error { return errs.Mark(errs.Permanent, err) }

// IsPermanent reports whether err has a [Permanent] mark that no loop has acted on.
func IsPermanent(err error) bool { return errs.Has(errs.Permanent, err) }

// After marks err as one that should not be retried for at least d, even if that
// is longer than [Backoff.Max]. It suits a server's Retry-After. [Backoff.Jitter]
// lengthens d, and never shortens it. After returns nil for nil.
func After(d time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return errs.MarkAfter(d, err)
}

// AfterDelay returns the delay of err's [After] mark, and whether it has one that no
// loop has acted on. Of joined errors it returns the longest.
func AfterDelay(err error) (time.Duration, bool) {
	return errs.LongestDelay(err), errs.HasAnywhere(errs.After, err)
}

// An Error says why [Do], [Value] or [Until] gave up.
type Error struct {
	What     string
	Attempts int
	Elapsed  time.Duration

	// Reason and Last are the last attempt's reason and error, if any. An attempt that
	// only reports the loop's own cancellation does not replace them. After one that
	// hit AttemptTimeout, Reason also includes the previous reason.
	Reason string
	Last   error

	// Cause is what ended the loop: [ErrExhausted], [ErrStalled],
	// [context.DeadlineExceeded], the context's error, or an error that was not
	// to be retried. If an attempt that was interrupted also failed in another way,
	// its whole error is the Cause.
	Cause error

	after time.Duration // what was left of the last attempt's After
}

func (e *Error) Error() string {
	plural := "s"
	if e.Attempts == 1 {
		plural = ""
	}
	msg := fmt.Sprintf("%s: gave up after %d attempt%s in %v", e.What, e.Attempts, plural, e.Elapsed.Round(time.Millisecond))
	cause := ""
	if e.Cause != nil {
		cause = errs.Text(e.Cause)
	}
	switch {
	case e.Reason == "" && cause == "":
		return msg
	case e.Reason == "", strings.Contains(e.Reason, cause):
		return msg + ": " + cmp.Or(e.Reason, cause)
	}
	return fmt.Sprintf("%s (%s): %s", msg, cause, e.Reason)
}

// Unwrap returns only Cause, so that a worker that is killed while it retries
// ends cleanly. [errors.Is] and [errors.As] reach Last as well.
//
// If the loop gave up before an [After] had passed, Cause is marked with what was
// left of it, for whatever runs the loop again.
func (e *Error) Unwrap() error {
	if e.after > 0 {
		return After(e.after, e.Cause)
	}
	return e.Cause
}

// Is reports whether Last matches target.
func (e *Error) Is(target error) bool { return errs.Is(e.Last, target) }

// As is [errors.As] on Last.
func (e *Error) As(target any) bool {
	defer func() { _ = recover() }() // Last may be a nil pointer with an Unwrap method
	return errors.As(e.Last, target)
}
