package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// pass reads the record, lists, records what it saw, and deletes. It returns
// what blocks the release, or nil if it is finished.
func (l *Ledger) pass(ctx context.Context, r *release) *blocker {
	l.setActivity(r, "reading the record")
	before, err := l.flushPending(ctx, r)
	if err != nil || before.finished() {
		return storeBlocker(err)
	}

	l.setActivity(r, "listing")
	listings, found := listingsOf(before, l.lister.list(ctx, r.owner, l.listKinds))

	// Record what was listed before deleting it, so that a crash cannot leave a wait
	// running that should have been restarted.
	apply := func(rec *record) { rec.applyListings(before, l.cfg.Kinds, listings, now()) }
	rec := before.clone()
	if apply(rec); !rec.equal(before) {
		l.setActivity(r, "writing the record")
		if rec, err = r.accessor.update(ctx, apply); err != nil {
			l.mu.Lock()
			r.unrecorded = append(r.unrecorded, found...)
			l.mu.Unlock()
			return storeBlocker(err)
		}
	}
	if !rec.released() {
		return storeBlocker(errNoTombstone)
	}
	if rec.finished() { // by another replica
		return nil
	}

	// A kind that fails does not stop the kinds before it: one of those may be
	// the reason that it fails.
	var failed []failedDelete
	for _, k := range slices.Backward(l.cfg.Kinds) {
		failed = append(failed, l.deleteAll(ctx, r, k, rec.targets(k.Name))...)
	}
	if b := rec.findBlocker(l.cfg.Kinds, listings, failed); b != nil {
		return b
	}

	l.setActivity(r, "writing the record")
	latest, err := r.accessor.update(ctx, func(latest *record) { latest.finish(rec, now()) })
	if err == nil && !latest.finished() {
		return &blocker{why: "the record changed during the last pass"}
	}
	return storeBlocker(err)
}

// flushPending writes r's pending tombstone and listed resources to the record, and
// returns the record.
func (l *Ledger) flushPending(ctx context.Context, r *release) (*record, error) {
	l.mu.Lock()
	pending, unrecorded := r.tombstonePending, r.unrecorded
	l.mu.Unlock()

	rec, err := r.accessor.update(ctx, func(rec *record) {
		if pending {
			rec.release(now())
		}
		if rec.released() {
			rec.recordListed(unrecorded, now())
		}
	})
	if err != nil {
		return nil, err
	}

	l.mu.Lock()
	r.tombstonePending = r.tombstonePending && !pending
	r.unrecorded = r.unrecorded[len(unrecorded):]
	l.mu.Unlock()
	if !rec.released() {
		return nil, errNoTombstone
	}
	return rec, nil
}

func storeBlocker(err error) *blocker {
	if err == nil {
		return nil
	}
	return &blocker{why: "using the store", err: err, final: errors.Is(err, errNoTombstone) || isRecordError(err)}
}

// errNotDeleted stands for the result of a Delete that was not called, or panicked.
var errNotDeleted = errors.New("not deleted")

// deleteAll deletes targets concurrently, within Config.Concurrency.
func (l *Ledger) deleteAll(ctx context.Context, r *release, k Kind, targets []Resource) []failedDelete {
	errs := make([]error, len(targets))
	var wg sync.WaitGroup
	for i, target := range targets {
		errs[i] = errNotDeleted
		if ctx.Err() != nil {
			continue // leaving r.activity to say what was interrupted
		}
		l.setActivity(r, "waiting for a turn to delete")
		if l.deleteSem.Acquire(ctx, 1) != nil {
			continue
		}
		l.setActivity(r, "deleting "+k.Name)
		remove := func(ctx context.Context) {
			defer l.deleteSem.Release(1)
			ctx, cancel := context.WithTimeout(ctx, k.timeout())
			defer cancel()
			errs[i] = k.Delete(ctx, target)
		}
		if i == len(targets)-1 {
			remove(ctx)
			continue
		}
		wg.Add(1)
		if !l.spawn(func(ctx context.Context) { defer wg.Done(); remove(ctx) }) {
			wg.Done()
			l.deleteSem.Release(1)
		}
	}
	wg.Wait()

	var failed []failedDelete
	for i, err := range errs {
		if inUse := errors.Is(err, ErrInUse); inUse || err != nil && !errors.Is(err, ErrNotFound) {
			failed = append(failed, failedDelete{targets[i], err, inUse})
		}
	}
	return failed
}

// setActivity records the call that r is about to make, so that one which hangs
// shows in the report.
func (l *Ledger) setActivity(r *release, what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.activity, r.activitySince = what, time.Now()
}
