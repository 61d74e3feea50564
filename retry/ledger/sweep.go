package ledger

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/pause"
)

// sweepLoop resumes the unfinished releases, and then sweeps until ctx ends.
func (l *Ledger) sweepLoop(ctx context.Context) {
	// The first round only scans, so a slow List cannot delay the releases.
	list, failures := false, backoff.Tracker{}
	for {
		inv, err := l.sweep(ctx, list)
		if ctx.Err() != nil {
			return
		}
		l.mu.Lock()
		l.sweepErr = err
		l.mu.Unlock()

		delay := l.cfg.SweepEvery
		if err != nil {
			delay = min(delay, l.retryDelay(&failures, err))
			l.warn(ctx, "sweep failed", "error", err)
		} else {
			if !list && inv.tombstones > 0 {
				delay = 0 // or a process that never lives for SweepEvery would never sweep
			}
			list = true
			failures.Reset()
		}
		if !pause.Sleep(delay, ctx.Done()) {
			return
		}
	}
}

func (l *Ledger) sweep(ctx context.Context, list bool) (*inventory, error) {
	var results []listResult
	if list {
		results = l.listKinds(ctx, "")
	}
	inv, err := l.takeInventory(ctx, results)
	for owner, appeared := range inv.pending { // valid even if the inventory is incomplete
		l.startRelease(owner, func(r *release) { r.unrecorded = append(r.unrecorded, appeared...) })
	}
	if err := errors.Join(inv.listErr, err); err != nil {
		return inv, err
	}
	l.reportInventory(inv)
	if len(inv.strays) > 0 {
		first := inv.strays[0]
		l.warn(ctx, "found strays, which will not be deleted", "count", len(inv.strays), "owner", first.Owner, "resource", describe(first))
	}
	for owner, problem := range inv.unusable {
		l.warn(ctx, "found records that cannot be used", "count", len(inv.unusable), "owner", owner, "error", problem)
		break
	}
	return inv, l.deleteExpired(ctx, inv.expired)
}

// deleteExpired deletes expired tombstones, a few at once so that they share commits.
func (l *Ledger) deleteExpired(ctx context.Context, expired []Entry) error {
	const limit = 64
	running := semaphore.NewWeighted(limit)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, e := range expired {
		if running.Acquire(ctx, 1) != nil {
			break
		}
		if !l.spawn(func(context.Context) {
			defer running.Release(1)
			// A conflict means that a resource has appeared, or another replica was first.
			if err := l.swap(ctx, l.releaseQueue, e, nil); err != nil && !errors.Is(err, ErrConflict) {
				fail(err)
			}
		}) {
			running.Release(1)
		}
	}
	_ = running.Acquire(context.WithoutCancel(ctx), limit)
	return context.Cause(ctx)
}
