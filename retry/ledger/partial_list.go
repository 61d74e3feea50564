package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A List that returns only its first page looks right for any one owner, and makes
// most of a fleet look absent. So a listing of everything is compared with owners' own.
//
// A difference may also be the provider's lag. That only casts doubt: each release then
// lists for itself before it finishes. A difference over a resource that has settled,
// and that nobody has begun to delete, is proof: the kind's listings are then not shared.

// partialFor is how long a kind's listings stay distrusted after the last proof.
const partialFor = 24 * time.Hour

// A partialList is proof that a kind's List of everything is incomplete.
type partialList struct {
	problem string // empty if there is none
	size    int    // of the listing
	at      time.Time
}

func (p partialList) stands(at time.Time) bool { return p.problem != "" && at.Sub(p.at) < partialFor }

func (l *Ledger) isPartial(k *kindState) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return k.partial.stands(time.Now())
}

// reportPartial records that res lacks r, which its owner's own List has.
func (l *Ledger) reportPartial(ctx context.Context, k *kindState, res *listResult, r Resource) {
	problem := fmt.Sprintf("the List of every %s returned %d and lacks %q, which the List for %q has: it must return all pages", k.Name, len(res.all), r.ID, r.Owner)
	l.mu.Lock()
	first := !k.partial.stands(time.Now())
	k.partial = partialList{problem, len(res.all), time.Now()}
	l.mu.Unlock()
	if first {
		l.warn(ctx, "a List is incomplete", "kind", k.Name, "error", problem)
	}
}

// clearPartial trusts k again if res, which a sweep has found no fault with, is longer
// than the listing that was cut short.
func (l *Ledger) clearPartial(k *kindState, res *listResult) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(res.all) > k.partial.size && res.start.After(k.partial.at) {
		k.partial = partialList{}
	}
}

// A listCheck says whether a release should compare a shared listing with its own.
type listCheck struct {
	lacking   bool     // the listing lacks a recorded resource that may well exist
	unsettled bool     // and an own List that lacks it too may only be lagging
	proofs    []string // the tokens of those that would be proof
}

// checkListing looks for what rec is deleting of kind k, and a shared listing lacks.
func (rec *record) checkListing(k Kind, shared listing) (c listCheck) {
	for g := range rec.allGroups {
		_, unlisted := g.Unlisted[k.Name]
		if !g.released() || unlisted && !g.LastListed.IsZero() { // it was seen, and seen to go
			continue
		}
		untouched := g.LastListed.IsZero() && len(g.Unlisted) == 0 // a pass writes before it deletes
		for _, it := range g.Items {
			if it.Kind != k.Name || shared.has(string(it.Token)) {
				continue
			}
			c.lacking = true
			if shared.start.Before(it.settledAt(k.Settle)) {
				c.unsettled = true
			} else if untouched && it.ID != "" {
				c.proofs = append(c.proofs, string(it.Token))
			}
		}
	}
	return c
}

// checkedListing returns the owner's part of a shared listing, or else its own
// listing: if the shared one has never shown its resources, and for one owner of
// those that each shared listing has nothing for.
func (p *pass) checkedListing(ctx context.Context, k *kindState, rec *record, res *listResult) listing {
	shared := p.listingFor(ctx, rec, res)
	if shared.err != nil {
		p.unchecked = true
		return shared
	}
	var c listCheck
	if !p.r.listChecked {
		c = rec.checkListing(k.Kind, shared)
	}
	listsDiffer := p.listsDiffer.Load()
	compare := len(c.proofs) > 0 || !listsDiffer && (c.lacking || len(shared.found) == 0 && len(res.all) > 0 && !res.sampled.Swap(true))
	if !compare {
		p.trusted = true
		return shared
	}

	own := p.listingFor(ctx, rec, p.list(ctx, k, p.r.owner))
	p.unchecked = p.unchecked || own.err != nil || c.unsettled
	for _, r := range own.found {
		if shared.has(r.Token) {
			continue
		}
		p.listsDiffer.Store(true)
		if p.r.passes == 0 && slices.Contains(c.proofs, r.Token) {
			p.reportPartial(ctx, k, res, r)
		}
	}
	return own
}
