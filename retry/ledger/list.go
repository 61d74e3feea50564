package ledger

import (
	"context"
	"slices"
	"time"
)

// A listing is one List's answer about one owner and kind.
type listing struct {
	found []Resource
	err   error

	// The answer may describe any moment between these. So a wait is over
	// only if it was over at start, and an absence counts only from end.
	start, end time.Time
}

// An answer is the result of one List, by owner.
type answer struct {
	byOwner    map[string][]Resource
	size       int
	err        error
	start, end time.Time
}

// list calls k.List. Whatever comes with an error is dropped.
func (l *Ledger) list(ctx context.Context, k Kind, owner string) answer {
	ctx, cancel := context.WithTimeout(ctx, k.timeout())
	defer cancel()
	a := answer{start: now()}
	found, err := k.List(ctx, owner)
	if a.end, a.err = now(), err; err != nil || len(found) == 0 {
		return a
	}
	a.size, a.byOwner = len(found), make(map[string][]Resource)
	for _, r := range found {
		r.Kind = k.Name
		a.byOwner[r.Owner] = append(a.byOwner[r.Owner], r)
	}
	return a
}

// listKinds lists every kind, and returns the answers in the order of Kinds.
func (l *Ledger) listKinds(ctx context.Context, owner string) []answer {
	answers := make([]answer, len(l.cfg.Kinds))
	for i, k := range slices.Backward(l.cfg.Kinds) {
		if answers[i].err = ctx.Err(); answers[i].err == nil {
			answers[i] = l.list(ctx, k, owner)
		}
	}
	return answers
}

// of returns the part of a that is about rec's owner. A resource listed with no
// owner at all counts if its token is one of rec's or among tokens, so that a
// List which forgets Owner does not make everything look absent.
func (a answer) of(rec *record, tokens ...string) listing {
	owner := string(rec.Owner)
	found := slices.Clip(a.byOwner[owner])
	for _, r := range a.byOwner[""] {
		if rec.find(r.Token) != nil || slices.Contains(tokens, r.Token) {
			r.Owner = owner
			found = append(found, r)
		}
	}
	return listing{found: found, err: a.err, start: a.start, end: a.end}
}

// listingsOf applies of to each kind's answer, and also returns all that they
// found.
func listingsOf(rec *record, answers []answer) (listings []listing, found []Resource) {
	listings = make([]listing, len(answers))
	for i, a := range answers {
		listings[i] = a.of(rec)
		found = append(found, listings[i].found...)
	}
	return listings, found
}
