package ledger

import "time"

// now is the time as records hold it: by the wall clock, which is all that
// another process can compare.
func now() time.Time { return time.Now().UTC() }

// onWallClock returns a moment of this process as the wall clock has it now, even if
// that has stepped since.
func onWallClock(t time.Time) time.Time {
	at := time.Now()
	return at.UTC().Add(t.Sub(at))
}

// clampTimes corrects the times that are further ahead than any attempt's deadline can
// be, as after a step back of the clock, and reports whether there were any. What a
// record describes began before it was read, so no wait ends too soon.
func (rec *record) clampTimes(kinds []Kind, at time.Time) (changed bool) {
	for _, k := range kinds {
		latest := at.Add(k.timeout())
		clamp := func(t, to time.Time) time.Time {
			if !t.After(latest) {
				return t
			}
			changed = true
			return to
		}
		for g := range rec.allGroups {
			if since, ok := g.Unlisted[k.Name]; ok {
				g.Unlisted[k.Name] = clamp(since, at)
			}
		}
		for it := range rec.allItems {
			if it.Kind != k.Name {
				continue
			}
			it.Returned = clamp(it.Returned, at)
			for i := range it.Pending {
				it.Pending[i].Deadline = clamp(it.Pending[i].Deadline, latest)
			}
		}
	}
	return changed
}

const (
	// minSteadyTime is how long a clock must have run steadily before a tombstone is
	// erased on its word, unless Retain is shorter.
	minSteadyTime = 24 * time.Hour

	// minClockStep is the least jump of the wall clock that counts as a step.
	minClockStep = time.Minute
)

// A steadyClock knows since when the wall clock has kept pace with the monotonic one.
type steadyClock struct {
	since, last time.Time // by the wall clock
}

// observe takes a reading of the wall clock, made elapsed after the one before. The
// first counts as a step, since nothing is known of the time before it.
func (c *steadyClock) observe(wall time.Time, elapsed time.Duration) {
	if c.last.IsZero() || wall.Sub(c.last.Add(elapsed)).Abs() >= minClockStep {
		c.since = wall
	}
	c.last = wall
}

// trustedFrom returns when the clock will have been steady for long enough.
func (c *steadyClock) trustedFrom(retain time.Duration) time.Time {
	return c.since.Add(min(retain, minSteadyTime))
}

// expire returns what to store for a tombstone whose time is up: nothing, if the clock
// can be trusted. Otherwise it is kept until then. That is done once, and noted by
// dropping Unlisted, or short-lived processes would keep it for ever.
func (rec *record) expire(retain time.Duration, at, trustedFrom time.Time) []byte {
	if !at.Before(trustedFrom) || len(rec.Unlisted) == 0 {
		return nil
	}
	rec.Finished, rec.Unlisted = trustedFrom.Add(-retain), nil
	return rec.encode()
}
