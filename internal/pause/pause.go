// Package pause has the timers, sleeps and wake-ups that the library uses.
//
// In a synctest bubble, a timer that is due when a select reaches it is run by the
// selecting goroutine, and two goroutines that do that at once can crash Go 1.26's
// race detector, which would make a user's test flaky. So the library never creates
// a timer that is already due, and never reuses one from one select to the next.
// A context's deadline and time.Sleep are safe: neither arms a timer for a time that has come.
package pause

import "time"

// After is like [time.After]. Call it in the select statement, and do not keep the channel.
func After(d time.Duration) <-chan time.Time {
	if d > 0 {
		return time.After(d)
	}
	due := make(chan time.Time)
	close(due)
	return due
}

// Until is After for a deadline. For the zero deadline it returns nil, which blocks.
func Until(deadline time.Time) <-chan time.Time {
	if deadline.IsZero() {
		return nil
	}
	return After(time.Until(deadline))
}

// AfterFunc is like [time.AfterFunc], but waits for at least a nanosecond.
func AfterFunc(d time.Duration, f func()) *time.Timer { return time.AfterFunc(max(d, 1), f) }

// Reset is like [time.Timer.Reset], but waits for at least a nanosecond.
func Reset(t *time.Timer, d time.Duration) bool { return t.Reset(max(d, 1)) }

// Sleep waits for d or until stop is closed. It reports whether stop is still open.
func Sleep(d time.Duration, stop <-chan struct{}) bool {
	if d > 0 && !Closed(stop) {
		select {
		case <-time.After(d):
		case <-stop:
		}
	}
	return !Closed(stop)
}

// Closed reports whether ch, on which nothing is sent, has been closed.
func Closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
