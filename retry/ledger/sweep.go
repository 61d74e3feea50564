package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// sweepLoop resumes the unfinished releases, and then sweeps until ctx ends.
func (l *Ledger) sweepLoop(ctx context.Context) {
	var (
		list     bool // the first round only scans, so a slow List cannot delay the releases
		failures backoff.Tracker
		clock    steadyClock
		last     time.Time
	)
	observeClock := func() *steadyClock {
		at := time.Now()
		clock.observe(at.UTC(), at.Sub(last))
		last = at
		return &clock
	}
	observeClock()
	for {
		l.forgetFinished()
		inv, err := l.sweep(ctx, list)
		if err == nil {
			l.setActivity(&l.sweeping, "erasing old tombstones")
			err = l.expire(ctx, inv.expired, observeClock().trustedFrom(l.cfg.Retain))
		}
		if ctx.Err() != nil {
			return
		}

		delay, failure := l.cfg.SweepEvery, ""
		if err != nil {
			floor := errs.LongestDelay(err)
			delay, failure = failures.Fail(backoff.Fields(l.cfg.Backoff), floor), errs.Text(err)
			if floor == 0 {
				delay = min(delay, l.cfg.SweepEvery)
			}
			lifecycle.Emit(ctx, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err, Next: delay})
			l.warn(ctx, "sweep failed", "error", failure)
		} else {
			if !list && inv.tombstones > 0 {
				delay = 0 // or a process that never lives for SweepEvery would never sweep
			}
			list = true
			failures.Reset()
		}
		l.setWaiting(&l.sweeping, "", failure, time.Now().Add(delay))
		if !pause.Sleep(delay, ctx.Done()) {
			return
		}
	}
}

func (l *Ledger) forgetFinished() {
	keep := min(finishedFor, l.cfg.Retain) // Retain bounds all that is kept of a released owner
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := make(map[string]finishedRelease) // a new one, as a map never shrinks
	for owner, f := range l.finished {
		if time.Since(f.at) < keep {
			recent[owner] = f
		}
	}
	l.finished = recent
	if len(l.releases) == 0 {
		l.index.Store(nil)
	}
}

func (l *Ledger) sweep(ctx context.Context, list bool) (*inventory, error) {
	var results []*listResult
	if list {
		l.setActivity(&l.sweeping, "listing")
		results = l.listEverything(ctx)
	}
	l.setActivity(&l.sweeping, "scanning the records")
	inv, err := l.takeInventory(ctx, results)
	for owner, appeared := range inv.pending { // valid even if the inventory is incomplete
		l.startRelease(owner, nil, func(r *release) { l.addAppeared(r, appeared) })
	}
	if err := errors.Join(inv.listErr, err); err != nil {
		return inv, err
	}
	l.reportInventory(inv)
	if len(inv.strays) > 0 {
		first := inv.strays[0]
		l.warn(ctx, "found strays, which will not be deleted", "count", len(inv.strays), "owner", first.Owner, "resource", describe(first))
	}
	if len(inv.unusable) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(inv.unusable)))
		l.warn(ctx, "found records that cannot be used", "count", len(inv.unusable), "owner", first, "error", inv.unusable[first])
	}
	if !list {
		return inv, nil
	}

	l.setActivity(&l.sweeping, "looking for missing resources")
	missing, err := l.findMissing(ctx, inv, false)
	if len(missing) > 0 {
		l.warn(ctx, "recorded resources are missing", "count", len(missing), "owner", missing[0].Owner, "resource", describe(missing[0]), "id", missing[0].ID)
	}
	if slices.ContainsFunc(l.kinds, l.isPartial) {
		inv.expired = nil // the listing does not show that their resources are gone
	}
	return inv, err
}

// expire erases or extends tombstones, a few at once so that they share commits.
func (l *Ledger) expire(ctx context.Context, expired []scanned, trustedFrom time.Time) error {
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
			if err := l.swap(ctx, l.releaseQueue, e.entry, e.rec.expire(l.cfg.Retain, now(), trustedFrom)); err != nil && !errs.Is(err, ErrConflict) {
				fail(err)
			}
		}) {
			running.Release(1)
		}
	}
	_ = running.Acquire(context.WithoutCancel(ctx), limit)
	return context.Cause(ctx)
}
