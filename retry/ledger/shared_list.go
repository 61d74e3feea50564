package ledger

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/errs"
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

	// After a shared listing fails, none is tried for this many times as long as
	// it took, so that one which hangs does not delay every pass.
	cooldownFactor = 10
)

// A batcher starts the passes that are due. Those that are due at about the same
// time share one List("") of each kind, which starts after all of them have asked.
type batcher struct {
	*Ledger
	window   time.Duration // the least time that a batch stays open
	lastSize atomic.Int64  // resources in the last shared listing

	// sharing is held from a shared listing until its last pass has started, so only
	// one is in memory, and the next batch grows meanwhile.
	sharing       chan struct{}
	cooldownUntil time.Time // guarded by sharing
}

func (l *Ledger) passLoop(ctx context.Context) {
	b := &batcher{Ledger: l, window: 100 * time.Millisecond, sharing: make(chan struct{}, 1)}
	for _, k := range l.kinds {
		b.window = min(b.window, k.Settle/50)
	}
	for ctx.Err() == nil {
		batch, full := b.fill(ctx, l.awaitDue(ctx, l.passes))
		if !full {
			b.start(ctx, batch, nil)
			continue
		}
		select {
		case b.sharing <- struct{}{}:
		case <-ctx.Done():
			return
		}
		batch, _ = l.takeDue(l.passes, batch)
		l.spawn(func(ctx context.Context) {
			defer func() { <-b.sharing }()
			b.start(ctx, batch, b.listShared(ctx, batch))
		})
	}
}

func (b *batcher) start(ctx context.Context, batch []*release, shared []*listResult) {
	b.runSteps(ctx, b.passes, batch, func(ctx context.Context, r *release) { b.runPass(ctx, r, shared) })
}

// fill adds to a batch, and reports whether it has grown enough for a shared listing.
// A large fleet needs a large batch, and the store limits how fast releases arrive, so
// fill keeps waiting while the batch grows fast enough.
func (b *batcher) fill(ctx context.Context, batch []*release) (_ []*release, full bool) {
	for before := 1; pause.Sleep(b.window, ctx.Done()); before = len(batch) {
		batch, _ = b.takeDue(b.passes, batch)
		needed := max(minBatch, int(b.lastSize.Load())/resourcesPerCall)
		if full = len(batch) >= needed; full || (len(batch)-before)*maxWindows < needed {
			break
		}
	}
	return batch, full
}

// listShared lists everything, and returns the results in the order of the kinds. A nil
// one leaves each owner to list for itself: a provider may fail to list everything,
// yet list one owner. But if it asks for a delay, that is the answer for all of them.
func (b *batcher) listShared(ctx context.Context, batch []*release) []*listResult {
	began := time.Now()
	if began.Before(b.cooldownUntil) {
		return nil
	}
	b.mu.Lock()
	for _, r := range batch {
		r.activity = "listing"
	}
	b.mu.Unlock()

	results, size := make([]*listResult, len(b.kinds)), 0
	for i, k := range slices.Backward(b.kinds) {
		if b.isPartial(k) {
			continue
		}
		res := b.list(ctx, k, "")
		if res.err != nil && !isThrottled(res.err) {
			b.cooldownUntil = time.Now().Add(cooldownFactor * time.Since(began))
			return results
		}
		results[i], size = res, size+len(res.all)
	}
	b.lastSize.Store(int64(size))
	return results
}

// isThrottled reports whether err asks for a delay, or stands for a call that an
// earlier delay held back.
func isThrottled(err error) bool {
	_, notMade := errs.As[*throttledError](err)
	return notMade || errs.LongestDelay(err) > 0
}
