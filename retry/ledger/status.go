package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

const (
	// maxReported is how many owners a report lists under one key.
	maxReported = 20

	// slowCall is how long a call must have taken to be the reason for a wait.
	slowCall = 5 * time.Second
)

// A status is what a release, a create or the sweep is doing. It holds no error, so
// that a report runs no code of the user's. Ledger.mu guards all but owner and what.
type status struct {
	owner string
	what  string // the resource, for a create
	since time.Time

	why          string // what its last step left it waiting for
	failure      string // that step's failure
	failingSince time.Time
	next         time.Time // of its next step

	activity      string // the call that it is making now
	activitySince time.Time
}

// wait records the end of a step.
func (s *status) wait(why, failure string, at time.Time) {
	if failure == "" {
		s.failingSince = time.Time{}
	} else if s.failure == "" {
		s.failingSince = at
	}
	s.why, s.failure, s.activity = why, failure, ""
}

func (s *status) slow(at time.Time) bool {
	return s.activity != "" && at.Sub(s.activitySince) >= slowCall
}

// reason says what s is waiting for.
func (s *status) reason(at time.Time) string {
	switch {
	case s.why == "":
		return cmp.Or(s.activity, "starting")
	case s.slow(at):
		return fmt.Sprintf("still %s; before that, %s", s.activity, s.why)
	}
	return s.why
}

// text is the reason, with any failure.
func (s *status) text(at time.Time) string {
	if s.failure != "" {
		return s.reason(at) + ": " + s.failure
	}
	return s.reason(at)
}

// rank puts failures first, and then calls that may be hung.
func (s *status) rank(at time.Time) int {
	switch {
	case s.failure != "":
		return 0
	case s.slow(at):
		return 1
	}
	return 2
}

// setActivity records the call that s is about to make, so that one which hangs shows
// in the report.
func (l *Ledger) setActivity(s *status, what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.activity, s.activitySince = what, time.Now()
}

func (l *Ledger) setWaiting(s *status, why, failure string, next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.wait(why, failure, time.Now())
	s.next = next
}

// beginCreate has the report show a create, if it waits or lasts, until endCreate.
func (l *Ledger) beginCreate(owner, what string) *status {
	s := &status{owner: owner, what: what, since: time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.creates[s] = struct{}{}
	return s
}

func (l *Ledger) endCreate(s *status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.creates, s)
}

// A summary sums up any number of statuses.
type summary struct {
	count, failing int
	oldest         status
	failingSince   time.Time
	top            []status // those that most need attention, in that order
}

func (sum *summary) add(s *status, at time.Time) {
	if sum.count++; sum.count == 1 || s.since.Before(sum.oldest.since) {
		sum.oldest = *s
	}
	if s.failure != "" {
		sum.failing++
		sum.failingSince = earlier(sum.failingSince, s.failingSince)
	}
	compare := func(a, b status) int {
		return cmp.Or(cmp.Compare(a.rank(at), b.rank(at)), a.since.Compare(b.since), cmp.Compare(a.owner, b.owner), cmp.Compare(a.what, b.what))
	}
	if len(sum.top) < maxReported || compare(*s, sum.top[maxReported-1]) < 0 {
		i, _ := slices.BinarySearchFunc(sum.top, *s, compare)
		sum.top = slices.Insert(sum.top[:min(len(sum.top), maxReported-1)], i, *s)
	}
}

// earlier returns the earlier of two times, of those that are set.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// progress is all that the ledger is waiting for at one moment.
type progress struct {
	at                time.Time
	releases, creates summary
	retiring          int       // those of releases whose owner lives on
	releasingSince    time.Time // of the oldest of the rest
	overdue           bool      // the oldest of releases is
	topIsRetiring     bool
	sweep             status
}

func (l *Ledger) progress() progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := progress{at: time.Now(), sweep: l.sweeping}
	for _, r := range l.releases {
		p.releases.add(&r.status, p.at)
		if r.retiring {
			p.retiring++
		} else {
			p.releasingSince = earlier(p.releasingSince, r.since)
		}
	}
	if p.releases.count > 0 {
		p.overdue = p.at.Sub(p.releases.oldest.since) > overdueAfter(l.cfg.Kinds)
		p.topIsRetiring = l.releases[p.releases.top[0].owner].retiring
	}
	for s := range l.creates {
		if s.why != "" || p.at.Sub(s.since) >= lifecycle.LongWait {
			p.creates.add(s, p.at)
		}
	}
	return p
}

// overdueAfter returns the longest that a healthy release takes: for each kind in turn
// a call and its lag, and then the wait to stay unlisted. Real deletes take minutes,
// whatever the kinds say.
func overdueAfter(kinds []Kind) time.Duration {
	var total, longest time.Duration
	for _, k := range kinds {
		total, longest = total+k.timeout()+k.Settle, max(longest, k.Settle)
	}
	return max(total+longest, 10*time.Minute)
}
