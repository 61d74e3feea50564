package dependency

import (
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// A run that is slow to stop has its errors looked at again after a tenth of the time so
// far, or minRecheck. That ends after recheckFor, since a timer that never stopped would
// keep a synctest bubble from reporting its deadlock.
const (
	minRecheck = lifecycle.SlowStop
	recheckFor = 30 * 24 * time.Hour
)

// A slowStop is what has been done about the errors of a run that may never end. It is
// guarded by s.mu, and does not change once the run is dead.
type slowStop struct {
	since    time.Time
	timer    *time.Timer   // set while recheck is due or is running
	filtered *earlyFailure // set once the first cause is known

	fatal     error         // with which the run has stopped the supervisor
	fatalDone chan struct{} // closed once it has
}

// An earlyFailure is the filtered first cause of a run that is slow to stop.
type earlyFailure struct {
	done  chan struct{} // closed once the rest is set, and has been acted on
	first error
	later []error
}

// onSlowStop is called when the run, or a worker that it owns, is slow to stop.
func (r *run) onSlowStop() {
	r.s.mu.Lock()
	begin := r.phase != phaseDead && (r.slow == nil || r.slow.timer == nil)
	if begin {
		if r.slow == nil {
			r.slow = new(slowStop)
		}
		r.slow.since, r.slow.timer = time.Now(), pause.AfterFuncWeak(minRecheck, r, (*run).recheck)
	}
	r.s.mu.Unlock()
	if begin {
		go r.checkErrors() // it runs user code, which must not hold up the caller's log
	}
}

// recheck calls checkErrors for as long as something in the run is dying.
func (r *run) recheck() {
	dying := r.checkErrors()
	r.s.mu.Lock()
	defer r.s.mu.Unlock()
	switch age := time.Since(r.slow.since); {
	case r.phase == phaseDead:
	case dying && age < recheckFor:
		pause.Reset(r.slow.timer, max(minRecheck, age/10))
	default:
		r.slow.timer = nil
	}
}

// checkErrors stops the supervisor if any error of the run so far is fatal, and shows the
// first cause. Whether to restart is left to handleExit. It reports whether anything in
// the run is dying.
func (r *run) checkErrors() (dying bool) {
	failures, dying := lifecycle.NodeOf(&r.c).Failures()
	r.s.mu.Lock()
	stopping := r.phase >= phaseDying
	undecided := r.phase != phaseDead && r.slow.filtered == nil
	r.s.mu.Unlock()

	all := errs.Join(nil, failures)
	failure, final := lifecycle.NodeOf(&r.c).Failure()
	if failure == nil && r.filters(all) && isFatal(all) {
		failure, final = all, false // a child's, which is set to become the run's first cause
	}
	first, _ := errs.Split(failure)
	if stopping {
		first, _ = r.firstCause(failure)
	}
	if r.filters(first) {
		r.failEarly(without(all, first))
	} else {
		r.failEarly(all)
	}
	if !undecided {
		return dying
	}
	if first == nil || !final || !stopping {
		// The worker's Wait may return another, so only a Fatal is acted on.
		if r.filters(first) && isFatal(first) {
			r.filter(first, func(first error, later []error) { r.failEarly(errs.Join(first, later)) })
		}
		if stopping {
			r.recordEarlyError(first)
		}
		return dying
	}

	early := &earlyFailure{done: make(chan struct{})}
	r.s.mu.Lock()
	if undecided = r.phase != phaseDead && r.slow.filtered == nil; undecided {
		r.slow.filtered = early
	}
	r.s.mu.Unlock()
	if undecided {
		r.filter(first, func(first error, later []error) {
			defer close(early.done)
			early.first, early.later = first, later
			r.failEarly(errs.Join(first, later))
			r.recordEarlyError(first)
		})
	}
	return dying
}

// failEarly stops the supervisor if err is fatal, unless the run has done so or has ended.
func (r *run) failEarly(err error) {
	if err = findFatal(err); err == nil {
		return
	}
	r.s.mu.Lock()
	first := r.phase != phaseDead && r.slow.fatal == nil
	if first {
		r.slow.fatal, r.slow.fatalDone = err, make(chan struct{})
		defer close(r.slow.fatalDone)
	}
	r.s.mu.Unlock()
	if first {
		r.s.failFatally(err)
	}
}

// recordEarlyError sets and logs the last error of a run that is still stopping.
func (r *run) recordEarlyError(err error) {
	if err == nil || classify(err).isRequest() {
		return
	}
	err = errs.ConsumeAll(err)
	s, n, msg, due := r.s, r.node, errs.Text(err), false
	s.mu.Lock()
	if n.run == r && !r.uninstalled {
		n.lastErr, n.lastMsg = err, msg
		due, _ = n.logLimiter(Stopping).Allow(time.Now(), msg)
	}
	s.mu.Unlock()
	if due {
		lifecycle.Log(r.scope(), slog.LevelWarn, "failed, and is slow to stop", "error", err)
	}
}
