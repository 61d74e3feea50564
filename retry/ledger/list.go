package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"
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

func (l listing) has(token string) bool {
	return slices.ContainsFunc(l.found, func(r Resource) bool { return r.Token == token })
}

// A listResult is the result of one List, which may cover many owners.
type listResult struct {
	all        []Resource  // sorted by token
	byOwner    []*Resource // the same, sorted by the Owner that List gave
	err        error
	start, end time.Time // by the monotonic clock
	order      uint64    // from Ledger.order, at end

	sampled atomic.Bool // it has been compared with an owner's own List
}

// index fills in res from what a List returned.
func (res *listResult) index(kind string, found []Resource) error {
	for _, r := range found {
		if r.Token == "" {
			return fmt.Errorf("the resource %q is listed without a token: Kind.List must fill that in from its tags", r.ID)
		}
	}
	res.all, res.byOwner = slices.Clone(found), make([]*Resource, len(found))
	slices.SortFunc(res.all, func(a, b Resource) int { return cmp.Compare(a.Token, b.Token) })
	for i := range res.all {
		res.all[i].Kind, res.byOwner[i] = kind, &res.all[i]
	}
	slices.SortFunc(res.byOwner, func(a, b *Resource) int { return cmp.Compare(a.Owner, b.Owner) })
	return nil
}

// equalRange returns the part of a sorted slice whose key is want.
func equalRange[T any](sorted []T, want string, key func(*T) string) []T {
	from := sort.Search(len(sorted), func(i int) bool { return key(&sorted[i]) >= want })
	to := from
	for to < len(sorted) && key(&sorted[to]) == want {
		to++
	}
	return sorted[from:to]
}

// withTokens returns the resources that carry any of an owner's tokens. They are the
// owner's whatever List says, since providers fold and cut the values of tags.
func (res *listResult) withTokens(owner string, tokens ...string) listing {
	l := listing{err: res.err, start: onWallClock(res.start), end: onWallClock(res.end)}
	for _, token := range tokens {
		for _, r := range equalRange(res.all, token, func(r *Resource) string { return r.Token }) {
			r.Owner = owner
			l.found = append(l.found, r)
		}
	}
	return l
}

// onlyNamed returns the resources that List gives to owner, but that have none of its
// tokens, which are sorted. Such a resource may be another owner's.
func (res *listResult) onlyNamed(owner string, tokens []string) (named []Resource) {
	for _, r := range equalRange(res.byOwner, owner, func(r **Resource) string { return (*r).Owner }) {
		if _, own := slices.BinarySearch(tokens, r.Token); !own {
			named = append(named, *r)
		}
	}
	return named
}
