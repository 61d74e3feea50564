package dependency

import (
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/marker"
	"github.com/sexton/sexton/retry"
)

// This file decides what follows the end of a run. It has no clock, lock or
// goroutine.

// A policy says how a manifold's failures are retried.
type policy struct {
	backoff  retry.Backoff
	attempts int
}

// steady reports whether running for this long clears the count of failures.
func (p policy) steady(ran time.Duration) bool { return ran >= backoff.Fields(p.backoff).Steady() }

// A tally is what a manifold remembers from one run to the next.
type tally struct {
	failures int // in a row
	bounces  int // quick ones in a row
}

// A cause is why a run ended.
type cause int

const (
	stopped cause = iota // it was asked to
	failed
	permanent
	bounced
	missing
	uninstalled
	fatal
)

// isRequest reports whether c asks for something, and says nothing went wrong.
func (c cause) isRequest() bool { return c == bounced || c == missing || c == uninstalled }

// classify returns what the error of a run that ended by itself asks for.
// Permanent comes last, since it is also what carries other marks out of a retry.
func classify(err error) cause {
	for _, c := range []struct {
		mark  marker.Kind
		cause cause
	}{
		{marker.Fatal, fatal},
		{marker.Uninstall, uninstalled},
		{marker.Missing, missing},
		{marker.Bounce, bounced},
		{marker.Permanent, permanent},
	} {
		if marker.Has(c.mark, err) {
			return c.cause
		}
	}
	return failed
}

// An ending is all that matters about how a run ended.
type ending struct {
	cause     cause
	floor     time.Duration // from retry.After
	lived     time.Duration // from the call of Start until it began dying
	ran       time.Duration // from the return of Start; 0 if that failed
	changed   bool          // an input or the spec changed after it began
	restarted bool          // Restart was called after it began
}

// A verdict is what to do next.
type verdict struct {
	state State         // Waiting means start as soon as the inputs allow
	delay time.Duration // of BackingOff
}

// A run that bounces within quickBounce of its start, more than freeBounces times
// in a row, is in a loop.
const (
	quickBounce = time.Second
	freeBounces = 10
)

// next returns what follows e, and the tally after it.
func (p policy) next(t tally, e ending) (verdict, tally) {
	if p.steady(e.ran) {
		t.failures = 0
	}
	if e.cause != bounced || e.lived >= quickBounce {
		t.bounces = 0
	}

	v := verdict{state: Waiting}
	switch e.cause {
	case stopped:
	case uninstalled:
		return verdict{state: Stopped}, t
	case missing:
		v.state = Resting
	case bounced:
		if t.bounces++; t.bounces > freeBounces {
			v = verdict{BackingOff, p.backoff.Delay(t.bounces - freeBounces)}
		}
	case permanent, fatal:
		t.failures++
		v.state = Failed
	case failed:
		t.failures++
		v = verdict{BackingOff, max(p.backoff.Delay(t.failures), e.floor)}
		if p.attempts > 0 && t.failures >= p.attempts {
			v = verdict{state: Failed}
		}
	}

	// What would end a delay, a rest or a parking has happened already.
	if e.restarted {
		t = tally{}
	}
	if e.restarted || e.changed {
		v = verdict{state: Waiting}
	}
	return v, t
}
