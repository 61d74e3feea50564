package ledger

import (
	"fmt"
	"slices"
	"time"
)

// This file decides what a deletion waits for after a pass, and for how long. It has
// no I/O, no clock and no concurrency.

// A blocker is what keeps a deletion from finishing, and when to check again.
type blocker struct {
	why   string
	err   error         // a failure: back off
	final bool          // or give up, if no retry can help
	after time.Duration // otherwise check again after this long,
	until time.Time     // or at this time, if it is set and comes sooner
	floor time.Duration // and in any case no sooner than this, as the provider asked
}

func (b *blocker) delay(at time.Time) time.Duration {
	if b.until.IsZero() {
		return b.after
	}
	return min(b.after, b.until.Sub(at))
}

// mostUrgent returns a failure if either is one, and otherwise the blocker to check
// first. The first may be nil.
func mostUrgent(a, b *blocker, at time.Time) *blocker {
	if a == nil || a.err == nil && (b.err != nil || b.delay(at) < a.delay(at)) {
		return b
	}
	return a
}

// A failedDelete is a Delete that returned neither nil nor ErrNotFound.
type failedDelete struct {
	resource Resource
	err      error
	inUse    string // the error's text, if it is ErrInUse
}

// findBlocker returns what blocks d after a pass whose listings g has recorded, or
// nil if it is complete. Nothing has changed for idle.
func (g *group) findBlocker(d deletion, failed []failedDelete, idle time.Duration) *blocker {
	failed = slices.DeleteFunc(slices.Clone(failed), func(f failedDelete) bool { return d.token != "" && f.resource.Token != d.token })
	var throttled *blocker
	failure := func(why string, err error) *blocker {
		if t, ok := err.(*throttledError); ok { //nolint:errorlint // the ledger's own, and not wrapped
			throttled = &blocker{why: why + ": " + t.Error(), after: t.after}
			return nil
		}
		return &blocker{why: why, err: err}
	}
	for _, f := range failed {
		if f.inUse == "" {
			if b := failure("deleting "+describe(f.resource), f.err); b != nil {
				return b
			}
		}
	}
	for i, k := range d.kinds {
		if err := d.listings[i].err; err != nil {
			if b := failure("listing "+k.Name, err); b != nil {
				return b
			}
		}
	}
	if throttled != nil {
		return throttled
	}
	for i, k := range slices.Backward(d.kinds) {
		for _, f := range failed {
			if f.resource.Kind == k.Name {
				return &blocker{why: fmt.Sprintf("%s is in use (%s)", describe(f.resource), f.inUse), after: busyInterval(k.Settle, idle)}
			}
		}
		if found := d.listings[i].found; len(found) > 0 {
			r := found[0]
			if it := g.find(r.Token); it != nil {
				r.Name = string(it.Name)
			}
			return &blocker{why: describe(r) + " is still listed", after: busyInterval(k.Settle, idle)}
		}
	}
	return g.longestWait(d.kinds, d.listings)
}

// longestWait returns the wait that ends last, of those that had not ended when the
// listings started, or nil if there is none.
func (g *group) longestWait(kinds []Kind, listings []listing) *blocker {
	var longest *blocker
	for i, k := range kinds {
		l := listings[i]
		consider := func(until time.Time, why func() string) {
			if l.start.Before(until) && (longest == nil || until.After(longest.until)) {
				longest = &blocker{why: why(), until: until, after: quietInterval(k.Settle, until.Sub(l.start))}
			}
		}
		since, running := g.Unlisted[k.Name]
		if !running { // another replica has listed one
			since = l.end
		}
		consider(since.Add(k.Settle), func() string {
			return fmt.Sprintf("waiting for %s to stay unlisted for %v", k.Name, k.Settle)
		})
		for _, it := range g.Items {
			if it.Kind == k.Name {
				consider(it.settledAt(k.Settle), func() string {
					return fmt.Sprintf("waiting for a create of %s to settle", describe(it.resource("")))
				})
			}
		}
	}
	return longest
}

// timeLeft returns the least time that the deletion of g can still take.
func (g *group) timeLeft(kinds []Kind, at time.Time) time.Duration {
	listings := slices.Repeat([]listing{{start: at, end: at}}, len(kinds))
	if b := g.longestWait(kinds, listings); b != nil {
		return b.until.Sub(at)
	}
	return 0
}

// A pace knows when the passes of a release last found a change: fewer resources than
// ever, or one that no pass had seen. One that lagging lists show and hide is no change.
type pace struct {
	fewest  int      // resources listed or in use
	listed  []string // the tokens of all that have been listed
	changed time.Time
}

// observe takes a pass's findings, and returns how long nothing has changed.
func (p *pace) observe(listed []Resource, failed int, at time.Time) time.Duration {
	count := len(listed) + failed
	changed := count < p.fewest || p.changed.IsZero()
	for _, r := range listed {
		if !slices.Contains(p.listed, r.Token) {
			p.listed, changed = append(p.listed, r.Token), true
		}
	}
	if changed {
		p.fewest, p.changed = count, at
	}
	return at.Sub(p.changed)
}

// busyInterval is the pause between passes while something is listed or in use, and
// nothing has changed for idle. It grows quickly at first and then slowly, so that a
// delete of five minutes costs about ten passes whatever settle is.
func busyInterval(settle, idle time.Duration) time.Duration {
	first := min(max(settle/4, 10*time.Millisecond), 15*time.Second)
	if idle == 0 {
		return first
	}
	return min(max(3*idle, first, 250*time.Millisecond), max(idle/2, 45*time.Second), 2*time.Minute)
}

// quietInterval is the pause between passes that only wait for time to go by.
// It allows a few passes in each Settle, and fewer while the deadline of a lost
// create is far off.
func quietInterval(settle, left time.Duration) time.Duration {
	return max(settle/3, min(left/8, 30*time.Second))
}
