package backoff

import "time"

// burst is how many changes of reason are logged without waiting.
const burst = 10

// A LogLimiter rate-limits the log messages about one wait or series of failures.
// A repeated reason is logged at intervals that double from First to Max. A changed
// reason is logged at once, up to a burst; after that, only if the previous reason
// repeated for a tenth of Max. The caller supplies the clock and the lock.
type LogLimiter struct {
	First, Max time.Duration

	began, last time.Time
	reason      string // as last logged
	burstUsed   int
	skipped     int
	flapped     bool // a different reason has been skipped since last
}

// Allow reports whether to log reason now and, if so, how many messages were
// skipped since the last one that it allowed.
func (l *LogLimiter) Allow(now time.Time, reason string) (ok bool, skipped int) {
	changed := reason != l.reason
	switch {
	case l.began.IsZero():
		l.began = now
	case !now.Before(l.Next()):
		if !changed && !l.flapped {
			l.burstUsed = 0 // only when stable, or errors with request ids would refill it
		}
	case changed && l.burstUsed < burst:
		l.burstUsed++
	case changed && !l.flapped && l.skipped > 0 && now.Sub(l.last) >= l.Max/10:
	default:
		l.skipped++
		l.flapped = l.flapped || changed
		return false, 0
	}
	skipped = l.skipped
	l.last, l.reason, l.skipped, l.flapped = now, reason, 0, false
	return true, skipped
}

// Next returns when any reason will be allowed again. Allow must have been called.
func (l *LogLimiter) Next() time.Time { return l.last.Add(min(l.last.Sub(l.began)+l.First, l.Max)) }

// Reset returns l to its initial state.
func (l *LogLimiter) Reset() { *l = LogLimiter{First: l.First, Max: l.Max} }
