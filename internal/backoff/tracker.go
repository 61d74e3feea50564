package backoff

import "time"

// A Tracker counts the consecutive failures of one operation. The zero value is
// ready to use. It has no clock or lock, and calls no user code.
type Tracker struct{ Failures int }

// Fail counts a failure and returns the delay before the next attempt, which is at
// least retryAfter: see [Fields.Floor].
func (t *Tracker) Fail(b Fields, retryAfter time.Duration) time.Duration {
	t.Failures++
	return max(b.Delay(t.Failures), b.Floor(retryAfter))
}

// Ran resets the count if a run that lasted for d reached b's ResetAfter.
func (t *Tracker) Ran(b Fields, d time.Duration) {
	if d >= b.Steady() {
		t.Reset()
	}
}

// Reset makes the next failure the first.
func (t *Tracker) Reset() { t.Failures = 0 }
