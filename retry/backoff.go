package retry

import (
	"time"

	"github.com/sexton/sexton/internal/backoff"
)

// A Backoff is a series of growing delays. The zero value is a good default.
type Backoff struct {
	// Initial is the first delay. The default is 100 ms, or Max if that is shorter.
	Initial time.Duration

	// Max is the longest delay. The default is a minute, or Initial if that is longer.
	Max time.Duration

	// Factor is how much each delay grows over the last: at least 1. The default is 2.
	Factor float64

	// Jitter is the largest fraction by which a delay is shortened at random, so
	// that workers that failed together do not retry together. The delay of an
	// [After] is lengthened instead. It is at most 1. The default is 0.2; see [NoJitter].
	Jitter float64

	// ResetAfter is how long a worker or a watcher's source must run for its
	// failures to be counted from one again. The default is a minute.
	ResetAfter time.Duration
}

// NoJitter, as [Backoff.Jitter], makes the delays exact.
const NoJitter = -1

// Delay returns how long to wait after that many failures in a row. Delay(1) is
// Initial, less jitter. For any count, the result is positive and at most Max.
func (b Backoff) Delay(failures int) time.Duration { return backoff.Fields(b).Delay(failures) }
