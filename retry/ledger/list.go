package ledger

import (
	"context"
	"slices"
	"time"
)

// A listing is one List's result for one owner and kind.
type listing struct {
	found []Resource
	err   error

	// The result may describe any moment between these. So a wait is over only if it
	// was over at start, and an absence counts only from end.
	start, end time.Time
}

// A listResult is the result of one List, by owner.
type listResult struct {
	byOwner    map[string][]Resource
	size       int
	err        error
	start, end time.Time
}

// list calls k.List. Resources returned with an error are ignored.
func (l *Ledger) list(ctx context.Context, k Kind, owner string) listResult {
	ctx, cancel := context.WithTimeout(ctx, k.timeout())
	defer cancel()
	res := listResult{start: now()}
	found, err := k.List(ctx, owner)
	if res.end, res.err = now(), err; err != nil || len(found) == 0 {
		return res
	}
	res.size, res.byOwner = len(found), make(map[string][]Resource)
	for _, r := range found {
		r.Kind = k.Name
		res.byOwner[r.Owner] = append(res.byOwner[r.Owner], r)
	}
	return res
}

// listKinds lists every kind, and returns the results in the order of Kinds.
func (l *Ledger) listKinds(ctx context.Context, owner string) []listResult {
	results := make([]listResult, len(l.cfg.Kinds))
	for i, k := range slices.Backward(l.cfg.Kinds) {
		if results[i].err = ctx.Err(); results[i].err == nil {
			results[i] = l.list(ctx, k, owner)
		}
	}
	return results
}

// forOwner returns the part of res that is about rec's owner. A resource listed with
// no owner counts if its token is one of rec's or among tokens, so that a List which
// omits Owner does not make everything look absent.
func (res listResult) forOwner(rec *record, tokens ...string) listing {
	owner := string(rec.Owner)
	found := slices.Clip(res.byOwner[owner])
	for _, r := range res.byOwner[""] {
		if rec.find(r.Token) != nil || slices.Contains(tokens, r.Token) {
			r.Owner = owner
			found = append(found, r)
		}
	}
	return listing{found: found, err: res.err, start: res.start, end: res.end}
}

// listingsOf returns each kind's listing for rec's owner, and all that they found.
func listingsOf(rec *record, results []listResult) (listings []listing, found []Resource) {
	listings = make([]listing, len(results))
	for i, res := range results {
		listings[i] = res.forOwner(rec)
		found = append(found, listings[i].found...)
	}
	return listings, found
}
