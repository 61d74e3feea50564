package ledger

import (
	"slices"
	"time"
)

// This file decides what a release or a retirement does with a record. It has no
// I/O, no clock and no concurrency.

// reopen marks the deletion unfinished, and resets kind's wait to stay unlisted.
func (g *group) reopen(kind string) {
	g.Finished = time.Time{}
	delete(g.Unlisted, kind)
}

// release writes the tombstone, once. The release takes over the retirements.
func (rec *record) release(at time.Time) {
	if rec.released() {
		return
	}
	rec.Released = at
	for _, old := range rec.Retired {
		for _, it := range old.Items {
			it.Extra = true
			rec.Items = append(rec.Items, it)
		}
	}
	rec.Retired = nil
}

// recordListed records that resources of a released group were listed. From now on
// they are deleted on every pass, whatever later Lists say. Seeing again what is known
// to be there changes nothing, and so costs no write.
func (g *group) recordListed(found []Resource, at time.Time) {
	for _, r := range found {
		_, wasUnlisted := g.Unlisted[r.Kind]
		if g.addResource(r) || wasUnlisted || g.finished() || g.LastListed.IsZero() {
			g.reopen(r.Kind)
			g.LastListed = later(g.LastListed, at)
		}
	}
}

// recordToDelete records those of an owner's listed resources that are to be deleted:
// all if it is released, and otherwise those whose token is retired.
func (rec *record) recordToDelete(found []Resource, at time.Time) {
	if rec.released() {
		rec.recordListed(found, at)
		return
	}
	for _, r := range found {
		if gen, ok := rec.retiredAs(r); ok {
			r.Name = string(gen.Name)
			rec.retirementOf(gen, at).recordListed([]Resource{r}, at)
		}
	}
}

// A deletion is one group's part in a pass.
type deletion struct {
	token    string    // of a retirement; empty for the owner's release
	kinds    []Kind    // that the group can have
	listings []listing // of those kinds, with only the group's resources
}

// A checkpoint is enough of a group to tell whether a later listing can start its
// waits. A release keeps these between passes, in place of the record.
type checkpoint struct {
	token                string
	released, lastListed time.Time
}

func (g *group) checkpoint(token string) checkpoint {
	return checkpoint{token, g.Released.UTC(), g.LastListed.UTC()}
}

func (rec *record) checkpoints() (all []checkpoint) {
	if rec.released() {
		return []checkpoint{rec.checkpoint("")}
	}
	for _, old := range rec.Retired {
		all = append(all, old.checkpoint(string(old.Token)))
	}
	return all
}

// deletes reports whether rec is deleting resources of the kind.
func (rec *record) deletes(kind string) bool {
	return rec.released() || slices.ContainsFunc(rec.Retired, func(old retirement) bool { return old.Kind == kind })
}

// deletions divides an owner's listings, which are in the order of kinds, among the
// groups that are being deleted.
func (rec *record) deletions(kinds []Kind, listings []listing) (all []deletion) {
	if rec.released() {
		return []deletion{{"", kinds, listings}}
	}
	for _, old := range rec.Retired {
		i := kindIndex(kinds, old.Kind)
		l := listings[i]
		l.found = slices.DeleteFunc(slices.Clone(l.found), func(r Resource) bool { return r.Token != string(old.Token) })
		all = append(all, deletion{string(old.Token), kinds[i : i+1], []listing{l}})
	}
	return all
}

// groupToDelete returns the group of a deletion's token, or nil if rec has none to delete.
func (rec *record) groupToDelete(token string) *group {
	if token == "" && rec.released() {
		return &rec.group
	}
	for i := range rec.Retired {
		if old := &rec.Retired[i]; string(old.Token) == token {
			return &old.group
		}
	}
	return nil
}

// applyListings records a pass's listings, which started after before was read. An
// empty one starts its kind's wait, unless that is running already.
func (rec *record) applyListings(d deletion, before []checkpoint, at time.Time) {
	g := rec.groupToDelete(d.token)
	if g == nil {
		return
	}
	// What another replica has seen meanwhile may be newer than the listings.
	current := slices.Contains(before, g.checkpoint(d.token))
	for i, k := range d.kinds {
		l := d.listings[i]
		g.recordListed(l.found, at)
		if _, running := g.Unlisted[k.Name]; running || !current || l.err != nil || len(l.found) > 0 {
			continue
		}
		if g.Unlisted == nil {
			g.Unlisted = make(map[string]time.Time)
		}
		g.Unlisted[k.Name] = l.end
	}
}

// targets returns what a pass deletes of one kind.
func (rec *record) targets(d deletion, kind string) (targets []Resource) {
	g := rec.groupToDelete(d.token)
	if g == nil {
		return nil
	}
	for _, it := range g.Items {
		if it.Kind != kind {
			continue
		}
		r := it.resource(string(rec.Owner))
		// Where IDs recur, a retired resource's may have passed to its successor.
		if d.token != "" && slices.ContainsFunc(rec.Items, func(live item) bool { return live.Kind == kind && live.ID == it.ID }) {
			r.ID = ""
		}
		targets = append(targets, r)
	}
	return targets
}

// finish completes a deletion, provided that its group is still as the last pass
// checked it. A retirement leaves nothing but its generation. A release drops its Extra
// items, or a tombstone whose resources keep reappearing would grow without bound.
func (rec *record) finish(token string, checked *group, at time.Time) {
	switch g := rec.groupToDelete(token); {
	case g == nil || !g.equal(checked):
	case token != "":
		rec.Retired = slices.DeleteFunc(rec.Retired, func(old retirement) bool { return string(old.Token) == token })
	default:
		rec.Finished = at
		rec.Items = slices.DeleteFunc(rec.Items, func(it item) bool { return it.Extra })
	}
}

// deletingSince returns when rec's oldest unfinished deletion began, or was last given
// a new resource. That is at the latest at.
func (rec *record) deletingSince(at time.Time) time.Time {
	since := at
	for g := range rec.allGroups {
		if began := later(g.Released, g.LastListed); g.released() && began.Before(since) {
			since = began
		}
	}
	return since
}
