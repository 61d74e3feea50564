package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

const (
	// minCrowd is the fewest owners that are worth listing everything for.
	minCrowd = 8

	// resourcesPerCall is how many listed resources cost about as much as one
	// more call. A crowd shares a listing only if that is the cheaper way,
	// which keeps both calls and resources listed linear in the owners.
	resourcesPerCall = 100

	// maxWindows is the longest that a crowd gathers.
	maxWindows = 25

	// maxAlone is how many releases may list for themselves at once.
	maxAlone = 64

	// After a shared listing fails, none is tried for this many times as long as
	// it took, so that one which hangs does not hold up every pass.
	shunFactor = 10
)

// A sharedLister lets releases that look at about the same time share one
// List("") of each kind. Each gets a listing that started after it asked.
type sharedLister struct {
	window time.Duration // the least time that a crowd gathers
	turn   chan struct{} // held during a shared listing
	alone  chan struct{} // held during one owner's listing

	mu        sync.Mutex // guards the rest
	gathering *crowd
	lastSize  int // resources in the last shared listing
	shunUntil time.Time
}

type crowd struct {
	size    int           // guarded by sharedLister.mu
	done    chan struct{} // closed once answers is set
	answers []answer      // nil if each is to list for itself
}

func newSharedLister(kinds []Kind) *sharedLister {
	s := &sharedLister{window: 100 * time.Millisecond, turn: make(chan struct{}, 1), alone: make(chan struct{}, maxAlone)}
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
	s.alone <- struct{}{}
	defer func() { <-s.alone }()
	return listKinds(ctx, owner)
}

// gather reports whether c has become worth a shared listing, and otherwise closes
// it to newcomers. A large fleet needs a large crowd, which the store lets through
// only so fast, so it waits on while c grows quickly enough to get there.
func (s *sharedLister) gather(ctx context.Context, c *crowd) bool {
	for before := 1; ; {
		pause.Sleep(s.window, ctx.Done())
		s.mu.Lock()
		size, needed := c.size, max(minCrowd, s.lastSize/resourcesPerCall)
		hopeless := size < needed && (size-before)*maxWindows < needed
		if hopeless {
			s.gathering = nil
		}
		s.mu.Unlock()
		if hopeless || size >= needed {
			return !hopeless
		}
		before = size
	}
}

func (s *sharedLister) lead(ctx context.Context, c *crowd, listKinds func(context.Context, string) []answer) {
	defer close(c.done)
	if !s.gather(ctx, c) {
		return
	}
	s.turn <- struct{}{} // the crowd goes on growing meanwhile
	defer func() { <-s.turn }()
	s.mu.Lock()
	s.gathering = nil
	began, shunUntil := time.Now(), s.shunUntil
	s.mu.Unlock()
	if began.Before(shunUntil) {
		return
	}

	answers, size := listKinds(ctx, ""), 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range answers {
		if a.err != nil { // everything may be too much for a provider that can list one owner
			s.shunUntil = time.Now().Add(shunFactor * time.Since(began))
			return
		}
		size += a.size
	}
	c.answers, s.lastSize = answers, size
}
