package ledger

import (
	"fmt"
	"slices"
	"time"
)

// This file decides what Release and the sweep do with a record. It has no I/O,
// no clock and no concurrency.

// reopen marks the release unfinished, and resets kind's wait to stay unlisted.
func (rec *record) reopen(kind string) {
	rec.Finished = time.Time{}
	delete(rec.Unlisted, kind)
}

// release writes the tombstone, once.
func (rec *record) release(at time.Time) {
	if !rec.released() {
		rec.Released = at
	}
}

// recordListed records that resources of a released owner were listed. From now on
// they are deleted on every pass, whatever later Lists say.
func (rec *record) recordListed(found []Resource, at time.Time) {
	for _, r := range found {
		rec.addResource(r)
		rec.reopen(r.Kind)
		rec.LastListed = later(rec.LastListed, at)
	}
}

// applyListings records a pass's listings, which are in the order of kinds and
// started after before was read. An empty one starts its kind's wait, unless that is
// running already.
func (rec *record) applyListings(before *record, kinds []Kind, listings []listing, at time.Time) {
	if !rec.released() {
		return
	}
	// What another replica has seen meanwhile may be newer than the listings.
	current := rec.Released.Equal(before.Released) && rec.LastListed.Equal(before.LastListed)
	for i, k := range kinds {
		l := listings[i]
		rec.recordListed(l.found, at)
		if _, running := rec.Unlisted[k.Name]; running || !current || l.err != nil || len(l.found) > 0 {
			continue
		}
		if rec.Unlisted == nil {
			rec.Unlisted = make(map[string]time.Time)
		}
		rec.Unlisted[k.Name] = l.end
	}
}

// targets returns what each pass deletes of one kind.
func (rec *record) targets(kind string) []Resource {
	var rs []Resource
	for _, it := range rec.Items {
		if it.Kind == kind {
			rs = append(rs, rec.resource(it))
		}
	}
	return rs
}

// A blocker is what keeps a release from finishing, and when to check again.
type blocker struct {
	why   string
	err   error         // a failure: back off
	final bool          // or give up, if no retry can help
	after time.Duration // otherwise check again after this long,
	until time.Time     // or at this time, if it is set and comes sooner
}

func (b *blocker) delay(at time.Time) time.Duration {
	if b.until.IsZero() {
		return b.after
	}
	return min(b.after, b.until.Sub(at))
}

// A failedDelete is a Delete that returned neither nil nor ErrNotFound.
type failedDelete struct {
	resource Resource
	err      error
	inUse    bool
}

// findBlocker returns what blocks the release after a pass whose listings rec has
// recorded, or nil if the release is complete.
func (rec *record) findBlocker(kinds []Kind, listings []listing, failed []failedDelete) *blocker {
	for _, r := range failed {
		if !r.inUse {
			return &blocker{why: "deleting " + describe(r.resource), err: r.err}
		}
	}
	for i, k := range kinds {
		if err := listings[i].err; err != nil {
			return &blocker{why: "listing " + k.Name, err: err}
		}
	}
	for i, k := range slices.Backward(kinds) {
		for _, r := range failed {
			if r.resource.Kind == k.Name {
				return &blocker{why: fmt.Sprintf("%s is in use (%v)", describe(r.resource), r.err), after: busyInterval(k.Settle)}
			}
		}
		if found := listings[i].found; len(found) > 0 {
			r := found[0]
			if it := rec.find(r.Token); it != nil {
				r.Name = string(it.Name)
			}
			return &blocker{why: describe(r) + " is still listed", after: busyInterval(k.Settle)}
		}
	}
	return rec.longestWait(kinds, listings)
}

// longestWait returns the wait that ends last, of those that had not ended when the
// listings started, or nil if there is none.
func (rec *record) longestWait(kinds []Kind, listings []listing) *blocker {
	var longest *blocker
	for i, k := range kinds {
		l := listings[i]
		consider := func(until time.Time, why func() string) {
			if l.start.Before(until) && (longest == nil || until.After(longest.until)) {
				longest = &blocker{why: why(), until: until, after: quietInterval(k.Settle, until.Sub(l.start))}
			}
		}
		since, running := rec.Unlisted[k.Name]
		if !running { // another replica has listed one
			since = l.end
		}
		consider(since.Add(k.Settle), func() string {
			return fmt.Sprintf("waiting for %s to stay unlisted for %v", k.Name, k.Settle)
		})
		for _, it := range rec.Items {
			if it.Kind == k.Name {
				consider(it.settledAt(k.Settle), func() string {
					return fmt.Sprintf("waiting for a create of %s to settle", describe(rec.resource(it)))
				})
			}
		}
	}
	return longest
}

// busyInterval is the pause between passes while something is listed or in use.
// It does not grow: the provider is working, not failing.
func busyInterval(settle time.Duration) time.Duration {
	return min(max(settle/4, 10*time.Millisecond), 15*time.Second)
}

// quietInterval is the pause between passes that only wait for time to go by.
// It allows a few passes in each Settle, and fewer while the deadline of a lost
// create is far off.
func quietInterval(settle, left time.Duration) time.Duration {
	return max(settle/3, min(left/8, 30*time.Second))
}

// finish marks the release complete, provided that the record is still the one that
// the last pass checked. It drops Extra items, or a tombstone whose resources keep
// reappearing would grow without bound.
func (rec *record) finish(checked *record, at time.Time) {
	if !rec.equal(checked) {
		return
	}
	rec.Finished = at
	rec.Items = slices.DeleteFunc(rec.Items, func(it item) bool { return it.Extra })
}

// newlyListed returns those of a released owner's listed resources that are new. A
// listing that ended before its kind was found to be gone is only stale.
func (rec *record) newlyListed(listed []Resource, end time.Time) []Resource {
	return slices.DeleteFunc(slices.Clone(listed), func(r Resource) bool {
		since, running := rec.Unlisted[r.Kind]
		return running && end.Before(since)
	})
}

// expired reports whether a tombstone may be deleted, given listings of every kind that
// started at start and showed nothing of its owner's.
func (rec *record) expired(retain time.Duration, start time.Time) bool {
	return rec.finished() && !start.Before(rec.Finished.Add(retain))
}

// strays returns those of an owner's listed resources that rec does not account
// for. The record must have been read after the listing ended, or a create in
// progress would look like a stray.
func (rec *record) strays(listed []Resource) []Resource {
	if rec.released() {
		return nil // they are being deleted
	}
	var strays []Resource
	for _, r := range listed {
		if it := rec.find(r.Token); it != nil {
			id := string(it.ID)
			if id == "" {
				id = adoptable(listed, r.Token).ID
			}
			if r.ID == id {
				continue
			}
			r.Name = string(it.Name)
		}
		strays = append(strays, r)
	}
	return strays
}
