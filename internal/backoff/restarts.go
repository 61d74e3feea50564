package backoff

import "time"

const (
	// failuresInSeries is how many failures make a worker one that keeps restarting.
	failuresInSeries = 3

	// So do changesInSeries changes that span changeSpan, or changesInBurst however
	// quickly they come. A handful at start-up, or from one edit, do not.
	changesInSeries = 5
	changeSpan      = 10 * time.Second
	changesInBurst  = 20

	// A change that comes maxChangeGap after the last one is an ordinary reload.
	maxChangeGap = 5 * time.Minute

	// A failure after maxFailureGap of running has nothing to do with the last one.
	maxFailureGap = 7 * 24 * time.Hour

	// A series is over once it has paused for pauseFactor times its usual gap.
	pauseFactor = 3
)

// Restarts decides whether a worker keeps restarting. Unlike a [Tracker], it is not
// cleared by a run of a fixed length: a series lasts until the worker has stayed up
// for much longer than it had been managing to, and for at least ResetAfter.
//
// The zero value is ready to use. The caller supplies the clock and the lock.
type Restarts struct {
	failures, changes series
	up                time.Duration // of the runs that have ended since the last failure
	lastChange        time.Time
}

// A Series is a number of restarts that belong together.
type Series struct {
	Count int
	Since time.Time // when the first was
	Cause string    // of the last
}

type series struct {
	Series
	gaps [3]time.Duration // the longest between its restarts, in descending order
}

// Failed records a run that failed after it had been up for ran, which may be 0.
func (r *Restarts) Failed(b Fields, now time.Time, ran time.Duration, cause string) {
	s, gap := &r.failures, r.up+ran
	r.up = 0
	if gap > maxFailureGap {
		*s, gap = series{}, 0
	}
	s.addGap(gap)
	if s.Count >= failuresInSeries && gap >= s.pause(b) {
		s.Count = 0 // the gaps stay, to recognize failures that come in bursts
	}
	s.add(now, cause)
}

// Changed records a run that ended with nothing wrong, as for a new spec or at its
// own request, after it had been up for ran.
func (r *Restarts) Changed(b Fields, now time.Time, ran time.Duration, cause string) {
	s, gap := &r.changes, now.Sub(r.lastChange)
	r.up, r.lastChange = r.up+ran, now
	if gap >= maxChangeGap || r.keepsChanging(now.Add(-gap)) && gap >= s.pause(b) {
		*s = series{}
	} else {
		s.addGap(gap)
	}
	s.add(now, cause)
}

// Current reports whether the worker keeps restarting, given that its present run has
// been up for the time given: 0 if it is down. Failures take precedence over changes.
func (r *Restarts) Current(b Fields, now time.Time, up time.Duration) (Series, bool) {
	if s := &r.failures; s.Count >= failuresInSeries && r.up+up < min(s.pause(b), maxFailureGap) {
		return s.Series, true
	}
	if s := &r.changes; r.keepsChanging(r.lastChange) && now.Sub(r.lastChange) < min(s.pause(b), maxChangeGap) {
		return s.Series, true
	}
	return Series{}, false
}

// keepsChanging reports whether the changes up to last are enough for a series.
func (r *Restarts) keepsChanging(last time.Time) bool {
	s := &r.changes
	return s.Count >= changesInBurst || s.Count >= changesInSeries && last.Sub(s.Since) >= changeSpan
}

func (s *series) add(now time.Time, cause string) {
	if s.Count == 0 {
		s.Since = now
	}
	s.Count++
	s.Cause = cause
}

func (s *series) addGap(gap time.Duration) {
	for i, other := range s.gaps {
		s.gaps[i], gap = max(gap, other), min(gap, other)
	}
}

// pause returns the gap that ends the series. It goes by the third longest so far,
// so that the long run before an outage does not count as usual.
func (s *series) pause(b Fields) time.Duration {
	return max(b.Steady(), pauseFactor*s.gaps[len(s.gaps)-1])
}
