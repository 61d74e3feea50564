package ledger

import (
	"context"
	"fmt"
	"slices"
)

// A tokenIndex says whose each recorded token is.
type tokenIndex struct {
	order  uint64            // from Ledger.order, before the scan that made it
	owners map[string]string // by token; without finished releases
}

// listingFor returns the part of res that belongs to rec's owner. If the owner is
// released, that includes what is only tagged with its name, unless the token is
// another owner's: a provider may store two owners' names alike.
func (l *Ledger) listingFor(ctx context.Context, rec *record, res *listResult) listing {
	owner, tokens := string(rec.Owner), rec.tokens()
	got := res.withTokens(owner, tokens...)
	if !rec.released() {
		return got
	}
	for _, r := range res.onlyNamed(owner, tokens) {
		if !slices.ContainsFunc(rec.Items, func(it item) bool { return string(it.Token) == r.Token }) {
			index, err := l.tokenIndexAfter(ctx, res.order)
			if err != nil {
				got.err = fmt.Errorf("checking whose %s is: %w", describe(r), err)
				return got
			}
			if other, recorded := index.owners[r.Token]; recorded && other != owner {
				continue
			}
		}
		got.found = append(got.found, r)
	}
	return got
}

// tokenIndexAfter returns an index from a scan that began after a listing ended, so
// that it has the intent of everything listed. Callers share scans.
func (l *Ledger) tokenIndexAfter(ctx context.Context, order uint64) (*tokenIndex, error) {
	if err := l.indexSem.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.indexSem.Release(1)
	if index := l.index.Load(); index != nil && index.order > order {
		return index, nil
	}
	index := &tokenIndex{order: l.order.Add(1), owners: make(map[string]string)}
	err := l.scanUnfinished(ctx, func(owner string, e Entry) {
		rec, _ := decode(l.cfg.ID, owner, e)
		for _, token := range tokensOf(rec, e) {
			index.owners[token] = owner
		}
	})
	if err != nil {
		return nil, err
	}
	l.index.Store(index)
	return index, nil
}

// tokensOf returns the tokens of an entry, whose record is nil if it cannot be read.
func tokensOf(rec *record, e Entry) []string {
	if rec == nil {
		return salvageTokens(e.Value)
	}
	return rec.tokens()
}
