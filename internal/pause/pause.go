// Package pause is how the library waits for time to pass.
//
// In a synctest bubble, a timer that is due when a select reaches it is run by the
// selecting goroutine, and two goroutines that do that at once can crash Go 1.26's
// race detector. That would be a flake in a user's test. So the library makes no
// timer for a time that has come, and keeps none from one select to the next.
package pause

import "time"

// After is [time.After], for use in the select itself.
func After(d time.Duration) <-chan time.Time {
	if d > 0 {
		return time.After(d)
	}
	due := make(chan time.Time)
	close(due)
	return due
}

// Until is After for a deadline. The zero deadline never comes.
func Until(deadline time.Time) <-chan time.Time {
	if deadline.IsZero() {
		return nil
	}
	return After(time.Until(deadline))
}

// Sleep waits for d, unless stop is closed first. It reports whether stop is open.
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
