package ledger

import (
	"context"
	"slices"
	"sync"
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

const (
	// minCrowd is the fewest owners that are worth listing everything for.
	minCrowd = 8

	// resourcesPerCall is how many listed resources cost about as much as one
	// more call. A crowd shares a listing only if that is the cheaper way,
	// which keeps both calls and resources listed linear in the owners.
	resourcesPerCall = 100
)

// A sharedLister lets releases that look at about the same time share one
// List("") of each kind. Each gets a listing that started after it asked.
type sharedLister struct {
	window time.Duration // how long a crowd gathers
	turn   chan struct{} // held during a shared listing

	mu        sync.Mutex
	gathering *crowd // guarded by mu
	lastSize  int    // guarded by mu: resources in the last shared listing
}

type crowd struct {
	size    int           // guarded by sharedLister.mu
	done    chan struct{} // closed once answers is set
	answers []answer      // nil if each is to list for itself
}

func newSharedLister(kinds []Kind) *sharedLister {
	s := &sharedLister{window: 100 * time.Millisecond, turn: make(chan struct{}, 1)}
	for _, k := range kinds {
		s.window = min(s.window, k.Settle/50)
	}
	return s
}

// list returns answers that cover owner. The first caller of a crowd lists for
// all of it, so every caller must pass the same context.
func (s *sharedLister) list(ctx context.Context, owner string, listKinds func(context.Context, string) []answer) []answer {
	s.mu.Lock()
	leader := s.gathering == nil
	if leader {
		s.gathering = &crowd{done: make(chan struct{})}
	}
	c := s.gathering
	c.size++
	s.mu.Unlock()

	if leader {
		s.lead(ctx, c, listKinds)
	}
	if <-c.done; c.answers != nil {
		return c.answers
	}
	return listKinds(ctx, owner)
}

func (s *sharedLister) lead(ctx context.Context, c *crowd, listKinds func(context.Context, string) []answer) {
	defer close(c.done)
	sleep(ctx, s.window, nil)

	s.mu.Lock()
	if c.size < max(minCrowd, s.lastSize/resourcesPerCall) {
		s.gathering = nil
		s.mu.Unlock()
		return
	}
	s.mu.Unlock()

	s.turn <- struct{}{} // the crowd goes on growing meanwhile
	defer func() { <-s.turn }()
	s.mu.Lock()
	s.gathering = nil
	s.mu.Unlock()

	c.answers = listKinds(ctx, "")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastSize = 0
	for _, a := range c.answers {
		s.lastSize += a.size
	}
}
