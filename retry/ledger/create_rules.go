package ledger

import (
	"slices"
	"time"
)

// This file decides what Create does with a record. It has no I/O, no clock and
// no concurrency.

// find returns the item that Create returns for token, or nil.
func (g *group) find(token string) *item {
	for i := range g.Items {
		if it := &g.Items[i]; !it.Extra && string(it.Token) == token {
			return it
		}
	}
	return nil
}

func (g *group) findOrAdd(r Resource) *item {
	if it := g.find(r.Token); it != nil {
		return it
	}
	g.Items = append(g.Items, item{Kind: r.Kind, Name: text(r.Name), Token: text(r.Token)})
	return &g.Items[len(g.Items)-1]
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
	resource   Resource // with an ID only if the call succeeded
	generation int
	nonce      string
	at         time.Time
	notCreated bool
}

// endAttempt records the outcome of an attempt. Applying it twice is harmless, and so
// is applying it to a record that has lost the attempt.
func (rec *record) endAttempt(o outcome) {
	for it := range rec.allItems {
		it.Pending = slices.DeleteFunc(it.Pending, func(a attempt) bool { return a.Nonce == o.nonce })
	}
	if o.notCreated {
		rec.Items = slices.DeleteFunc(rec.Items, func(it item) bool {
			return !it.Extra && it.ID == "" && it.Returned.IsZero() && len(it.Pending) == 0
		})
		return
	}
	g, it := rec.attempted(o)
	changed := o.at.After(it.Returned)
	it.Returned = later(it.Returned, o.at)
	switch {
	case o.resource.ID == "":
	case it.ID == "" && !it.Extra: // even if an Extra item has that ID, as after a lost store
		it.ID, changed = text(o.resource.ID), true
	default:
		changed = g.addResource(o.resource) || changed
	}
	if changed {
		g.reopen(o.resource.Kind)
	}
}

// attempted returns the item that an outcome belongs to, and its group. It adds them
// if need be.
func (rec *record) attempted(o outcome) (*group, *item) {
	r := o.resource
	switch current := rec.generation(r.Kind, r.Name); {
	case o.generation == current:
		return &rec.group, rec.findOrAdd(r)
	case o.generation < current && !rec.released():
		g := rec.retirementOf(generation{r.Kind, text(r.Name), o.generation}, o.at)
		return g, g.findOrAdd(r)
	}
	// It was retired and then its owner released, or the store has gone back to an
	// earlier generation. Either way it is for the owner's release to delete.
	i := slices.IndexFunc(rec.Items, func(it item) bool { return it.Kind == r.Kind && string(it.Token) == r.Token })
	if i < 0 {
		i = len(rec.Items)
		rec.Items = append(rec.Items, item{Kind: r.Kind, Name: text(r.Name), Token: text(r.Token), ID: text(r.ID), Extra: true})
	}
	return &rec.group, &rec.Items[i]
}

// addResource records that r exists, never in place of another ID, and reports
// whether the record changed.
func (g *group) addResource(r Resource) bool {
	known := slices.ContainsFunc(g.Items, func(it item) bool {
		return it.Kind == r.Kind && string(it.Token) == r.Token && (r.ID == "" || string(it.ID) == r.ID)
	})
	if known {
		return false
	}
	if it := g.find(r.Token); it != nil && it.Kind == r.Kind {
		if it.ID == "" {
			it.ID = text(r.ID)
			return true
		}
		r.Name = string(it.Name)
	}
	g.Items = append(g.Items, item{Kind: r.Kind, Name: text(r.Name), Token: text(r.Token), ID: text(r.ID), Extra: true})
	return true
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
