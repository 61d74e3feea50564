package ledger

import (
	"slices"
	"time"
)

// This file decides what Create does with a record. It has no I/O, no clock and
// no concurrency.

// find returns the item that Create returns for token, or nil.
func (rec *record) find(token string) *item {
	for i := range rec.Items {
		if it := &rec.Items[i]; !it.Extra && string(it.Token) == token {
			return it
		}
	}
	return nil
}

func (rec *record) findOrAdd(r Resource) *item {
	if it := rec.find(r.Token); it != nil {
		return it
	}
	rec.Items = append(rec.Items, item{Kind: r.Kind, Name: text(r.Name), Token: text(r.Token)})
	return &rec.Items[len(rec.Items)-1]
}

// recordedID returns the ID that Create returns for token, if there is one.
func (rec *record) recordedID(token string) string {
	if it := rec.find(token); it != nil {
		return string(it.ID)
	}
	return ""
}

// settledAt returns when every attempt to create the item will have settled: a List
// that starts then shows whatever they made. A success counts too, since a List may
// lag behind it.
func (it *item) settledAt(settle time.Duration) time.Time {
	if it == nil {
		return time.Time{}
	}
	end := it.Returned
	for _, a := range it.Pending {
		end = later(end, a.Deadline)
	}
	if end.IsZero() {
		return end
	}
	return end.Add(settle)
}

// A step is what Create does about a resource that has no recorded ID. With
// neither field set, it calls the create function.
type step struct {
	adopt *Resource
	wait  time.Time
}

// nextStep decides from a record and a listing that started after it was read.
func (rec *record) nextStep(k Kind, token string, l listing) step {
	if r := adoptable(l.found, token); r != nil {
		return step{adopt: r}
	}
	if until := rec.find(token).settledAt(k.Settle); !k.Idempotent && l.start.Before(until) {
		return step{wait: until}
	}
	return step{}
}

// adoptable picks the resource that carries token. Among duplicates it takes
// the least ID, so that the choice does not depend on the order of a List.
func adoptable(listed []Resource, token string) *Resource {
	var best *Resource
	for i := range listed {
		if r := &listed[i]; r.Token == token && (best == nil || r.ID < best.ID) {
			best = r
		}
	}
	return best
}

// beginAttempt records the intent to create r.
func (rec *record) beginAttempt(r Resource, a attempt, at time.Time) {
	it := rec.findOrAdd(r)
	// Keep only the time of an attempt that is past its deadline, so that a crash loop
	// does not grow the record. If it does return, endAttempt advances that time.
	it.Pending = slices.DeleteFunc(it.Pending, func(old attempt) bool {
		expired := old.Deadline.Before(at)
		if expired {
			it.Returned = later(it.Returned, old.Deadline)
		}
		return expired
	})
	it.Pending = append(it.Pending, a)
}

// An outcome is how an attempt ended.
type outcome struct {
	nonce      string
	at         time.Time
	id         string // empty unless the call succeeded
	notCreated bool
}

// endAttempt records the outcome of an attempt at r. Applying it twice is harmless,
// and so is applying it to a record that has lost the attempt.
func (rec *record) endAttempt(r Resource, o outcome) {
	it := rec.findOrAdd(r)
	it.Pending = slices.DeleteFunc(it.Pending, func(a attempt) bool { return a.Nonce == o.nonce })
	if o.notCreated {
		rec.Items = slices.DeleteFunc(rec.Items, func(it item) bool {
			return !it.Extra && it.ID == "" && it.Returned.IsZero() && len(it.Pending) == 0
		})
		return
	}
	changed := o.at.After(it.Returned)
	it.Returned = later(it.Returned, o.at)
	if r.ID = o.id; r.ID != "" {
		changed = rec.addResource(r) || changed
	}
	if changed {
		rec.reopen(r.Kind)
	}
}

// addResource records that r exists, never in place of another ID, and reports
// whether the record changed.
func (rec *record) addResource(r Resource) bool {
	known := slices.ContainsFunc(rec.Items, func(it item) bool {
		return it.Kind == r.Kind && string(it.Token) == r.Token && (r.ID == "" || string(it.ID) == r.ID)
	})
	if known {
		return false
	}
	if it := rec.find(r.Token); it != nil && it.Kind == r.Kind {
		if it.ID == "" {
			it.ID = text(r.ID)
			return true
		}
		r.Name = string(it.Name)
	}
	rec.Items = append(rec.Items, item{Kind: r.Kind, Name: text(r.Name), Token: text(r.Token), ID: text(r.ID), Extra: true})
	return true
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
