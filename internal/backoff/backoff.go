// Package backoff decides when to retry after a failure, and when to log it.
package backoff

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Fields is retry.Backoff, which converts to it.
type Fields struct {
	Initial, Max   time.Duration
	Factor, Jitter float64
	ResetAfter     time.Duration
}

// NoJitter is retry.NoJitter.
const NoJitter = -1

// Delay implements retry.Backoff.Delay. It cannot return an error, so it treats a
// bad field as unset.
func (b Fields) Delay(failures int) time.Duration {
	initial := cmp.Or(max(b.Initial, 0), 100*time.Millisecond)
	limit := cmp.Or(max(b.Max, 0), max(time.Minute, initial))
	if !(b.Factor >= 1) {
		b.Factor = 2
	}
	delay := limit
	if failures <= 1 {
		delay = min(initial, limit)
	} else if d := float64(initial) * math.Pow(b.Factor, float64(failures-1)); d < float64(limit) {
		delay = min(time.Duration(d), limit) // in floating point, so that it cannot overflow
	}
	return max(delay-b.jitter(delay), 1)
}

// Floor returns the least delay after a retry.After, or 0 if there was none. Jitter
// lengthens it, so that the clients which a server has turned away do not come back together.
func (b Fields) Floor(retryAfter time.Duration) time.Duration {
	if retryAfter <= 0 {
		return 0
	}
	return retryAfter + min(b.jitter(retryAfter), math.MaxInt64-retryAfter)
}

// jitter returns a random part of d, which is positive.
func (b Fields) jitter(d time.Duration) time.Duration {
	if b.Jitter == NoJitter {
		return 0
	}
	if !(b.Jitter > 0 && b.Jitter <= 1) {
		b.Jitter = 0.2
	}
	return time.Duration(float64(d) * b.Jitter * rand.Float64())
}

// Check returns an error that names the first bad field, prefixed with name.
func (b Fields) Check(name string) error {
	switch {
	case b.Initial < 0:
		return Negative(name+".Initial", b.Initial)
	case b.Max < 0:
		return Negative(name+".Max", b.Max)
	case b.ResetAfter < 0:
		return Negative(name+".ResetAfter", b.ResetAfter)
	case b.Max > 0 && b.Initial > b.Max:
		return fmt.Errorf("%s.Max is %v, which is less than Initial, %v", name, b.Max, b.Initial)
	case b.Factor != 0 && !(b.Factor >= 1):
		return fmt.Errorf("%s.Factor is %v: it must be at least 1", name, b.Factor)
	case b.Jitter != NoJitter && !(b.Jitter >= 0 && b.Jitter <= 1):
		return fmt.Errorf("%s.Jitter is %v: it must be from 0 to 1, or NoJitter", name, b.Jitter)
	}
	return nil
}

// Steady returns how long a run must last to count as steady: ResetAfter, or its default.
func (b Fields) Steady() time.Duration { return cmp.Or(b.ResetAfter, time.Minute) }

// Negative returns an error that names the field, if its value is negative.
func Negative[N ~int | ~int64](field string, value N) error {
	if value < 0 {
		return fmt.Errorf("%s is negative: %v", field, value)
	}
	return nil
}
