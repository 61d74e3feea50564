package dependency

import (
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
)

// This file decides what follows the end of a run. It has no clock, lock or
// goroutine.

// A policy says how a manifold's failures are retried.
type policy struct {
	backoff  backoff.Fields
	attempts int
}

// failureCounts is what a manifold carries from one run to the next.
type failureCounts struct {
	failures backoff.Tracker
	bounces  int // quick ones in a row
}

// An exitKind classifies how a run ended.
type exitKind uint8

const (
	stopped exitKind = iota // it was asked to
	failed
	permanent
	bounced
	missing
	uninstalled
	fatal
)

// isRequest reports whether k is ErrBounce, ErrMissing or ErrUninstall.
func (k exitKind) isRequest() bool { return k == bounced || k == missing || k == uninstalled }

// classify returns what the error of a run that ended by itself asks for. Permanent
// comes last, since other marks are wrapped in it to get them out of a retry.
func classify(err error) exitKind {
	for _, c := range []struct {
		mark errs.Kind
		kind exitKind
	}{
		{errs.Fatal, fatal},
		{errs.Uninstall, uninstalled},
		{errs.Missing, missing},
		{errs.Bounce, bounced},
		{errs.Permanent, permanent},
	} {
		if errs.Has(c.mark, err) {
			return c.kind
		}
	}
	return failed
}

// An exitInfo is what the policy needs to know about how a run ended.
type exitInfo struct {
	retryAfter time.Duration // from retry.After, without jitter
	lived      time.Duration // from the call of Start until it began dying
	ran        time.Duration // from the return of Start; 0 if that failed
	kind       exitKind
	changed    bool // an input or the spec changed after it began
	restarted  bool // Restart was called after it began
}

// A decision is what to do next.
type decision struct {
	state State         // Waiting means start as soon as the inputs allow
	delay time.Duration // of BackingOff
	floor time.Duration // retryAfter with jitter: only Restart may start it sooner, whatever the state
}

// isRetry reports whether another run follows without being asked for.
func (d decision) isRetry() bool { return d.state == Waiting || d.state == BackingOff }

// A run that bounces within quickBounce of its start, more than freeBounces times
// in a row, is in a loop.
const (
	quickBounce = time.Second
	freeBounces = 10
)

// next returns what follows e if nothing has changed meanwhile, and the updated counts.
func (p policy) next(counts failureCounts, e exitInfo) (decision, failureCounts) {
	counts.failures.Ran(p.backoff, e.ran)
	if e.kind != bounced || e.lived >= quickBounce {
		counts.bounces = 0
	}

	d := decision{state: Waiting, floor: p.backoff.Floor(e.retryAfter)}
	switch e.kind {
	case stopped:
	case uninstalled:
		d.state = Stopped
	case missing:
		d.state = Resting
	case bounced:
		if counts.bounces++; counts.bounces > freeBounces {
			d.state, d.delay = BackingOff, p.backoff.Delay(counts.bounces-freeBounces)
		}
	case permanent, fatal:
		counts.failures.Failures++
		d.state = Failed
	case failed:
		d.state, d.delay = BackingOff, counts.failures.Fail(p.backoff, 0)
		if p.attempts > 0 && counts.failures.Failures >= p.attempts {
			d.state, d.delay = Failed, 0
		}
	}
	if e.restarted {
		counts = failureCounts{}
	}
	return d, counts
}

// revised allows for what was asked while the run was stopping. A restart skips any wait,
// and a change skips all but the floor.
func (d decision) revised(e exitInfo) decision {
	switch {
	case d.state == Stopped, e.kind == fatal:
		return d
	case e.restarted:
		return decision{state: Waiting}
	case e.changed:
		d.state, d.delay = Waiting, 0
	}
	if d.isRetry() && d.floor > d.delay {
		d.state, d.delay = BackingOff, d.floor
	}
	return d
}
