package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

const (
	// minBatch is the fewest owners that are worth listing everything for.
	minBatch = 8

	// resourcesPerCall is how many listed resources cost about as much as one more
	// call. A batch shares a listing only if that is cheaper, which keeps both calls
	// and resources listed linear in the owners.
	resourcesPerCall = 100

	// maxWindows is how many windows a batch may need to fill, at its current rate.
	maxWindows = 25

	// maxSingleLists is how many releases may list for their own owner at once.
	maxSingleLists = 64

	// After a shared listing fails, none is tried for this many times as long as
	// it took, so that one which hangs does not delay every pass.
	cooldownFactor = 10
)

// A sharedLister lets releases that list at about the same time share one
// List("") of each kind. Each gets a listing that started after it asked.
type sharedLister struct {
	window    time.Duration // the least time that a batch stays open
	sharedSem chan struct{} // held during a shared listing
	singleSem chan struct{} // held during one owner's listing

	mu            sync.Mutex // guards the rest
	open          *listBatch
	lastSize      int // resources in the last shared listing
	cooldownUntil time.Time
}

type listBatch struct {
	size    int           // guarded by sharedLister.mu
	done    chan struct{} // closed once results is set
	results []listResult  // nil if each is to list for itself
}

func newSharedLister(kinds []Kind) *sharedLister {
	s := &sharedLister{window: 100 * time.Millisecond, sharedSem: make(chan struct{}, 1), singleSem: make(chan struct{}, maxSingleLists)}
	for _, k := range kinds {
		s.window = min(s.window, k.Settle/50)
	}
	return s
}

// list returns results that cover owner. The first caller in a batch lists for all
// of it, so every caller must pass the same context.
func (s *sharedLister) list(ctx context.Context, owner string, listKinds func(context.Context, string) []listResult) []listResult {
	s.mu.Lock()
	first := s.open == nil
	if first {
		s.open = &listBatch{done: make(chan struct{})}
	}
	b := s.open
	b.size++
	s.mu.Unlock()

	if first {
		s.runBatch(ctx, b, listKinds)
	}
	if <-b.done; b.results != nil {
		return b.results
	}
	s.singleSem <- struct{}{}
	defer func() { <-s.singleSem }()
	return listKinds(ctx, owner)
}

// fill reports whether b has grown enough for a shared listing, and otherwise closes
// it. A large fleet needs a large batch, and the store limits how fast releases
// arrive, so fill keeps waiting while b grows fast enough.
func (s *sharedLister) fill(ctx context.Context, b *listBatch) bool {
	for before := 1; ; {
		pause.Sleep(s.window, ctx.Done())
		s.mu.Lock()
		size, needed := b.size, max(minBatch, s.lastSize/resourcesPerCall)
		tooSlow := size < needed && (size-before)*maxWindows < needed
		if tooSlow {
			s.open = nil
		}
		s.mu.Unlock()
		if tooSlow || size >= needed {
			return !tooSlow
		}
		before = size
	}
}

func (s *sharedLister) runBatch(ctx context.Context, b *listBatch, listKinds func(context.Context, string) []listResult) {
	defer close(b.done)
	if !s.fill(ctx, b) {
		return
	}
	s.sharedSem <- struct{}{} // the batch keeps growing meanwhile
	defer func() { <-s.sharedSem }()
	s.mu.Lock()
	s.open = nil
	began, cooldownUntil := time.Now(), s.cooldownUntil
	s.mu.Unlock()
	if began.Before(cooldownUntil) {
		return
	}

	results, size := listKinds(ctx, ""), 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, res := range results {
		if res.err != nil { // a provider may fail to list everything, yet list one owner
			s.cooldownUntil = time.Now().Add(cooldownFactor * time.Since(began))
			return
		}
		size += res.size
	}
	b.results, s.lastSize = results, size
}
