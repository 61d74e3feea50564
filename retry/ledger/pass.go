package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// pass reads the record, lists, records what it saw, and deletes. It returns
// what holds the release up, or nil if it is finished.
func (l *Ledger) pass(ctx context.Context, r *release) *hold {
	l.doing(r, "reading the record")
	before, err := l.catchUp(ctx, r)
	if err != nil || before.finished() {
		return storeHold(err)
	}

	l.doing(r, "listing")
	listings, found := listingsOf(before, l.lister.list(ctx, r.owner, l.listKinds))

	// Sightings are durable before the deletes, so that no crash can leave a
	// wait running that should have started again.
	observe := func(rec *record) { rec.observe(before, l.cfg.Kinds, listings, now()) }
	rec := before.clone()
	if observe(rec); !rec.equal(before) {
		l.doing(r, "writing the record")
		if rec, err = r.file.update(ctx, observe); err != nil {
			l.mu.Lock()
			r.sighted = append(r.sighted, found...)
			l.mu.Unlock()
			return storeHold(err)
		}
	}
	if !rec.released() {
		return storeHold(errNoTombstone)
	}
	if rec.finished() { // by another replica
		return nil
	}

	// A kind that fails does not stop the kinds before it: one of those may be
	// the reason that it fails.
	var refusals []refusal
	for _, k := range slices.Backward(l.cfg.Kinds) {
		refusals = append(refusals, l.deleteAll(ctx, r, k, rec.targets(k.Name))...)
	}
	if h := rec.holdUp(l.cfg.Kinds, listings, refusals); h != nil {
		return h
	}

	l.doing(r, "writing the record")
	latest, err := r.file.update(ctx, func(latest *record) { latest.finish(rec, now()) })
	if err == nil && !latest.finished() {
		return &hold{why: "the record changed during the last pass"}
	}
	return storeHold(err)
}

// catchUp writes what r has been told into its owner's record, and returns that.
func (l *Ledger) catchUp(ctx context.Context, r *release) (*record, error) {
	l.mu.Lock()
	unwritten, sighted := r.unwritten, r.sighted
	l.mu.Unlock()

	rec, err := r.file.update(ctx, func(rec *record) {
		if unwritten {
			rec.release(now())
		}
		if rec.released() {
			rec.sight(sighted, now())
		}
	})
	if err != nil {
		return nil, err
	}

	l.mu.Lock()
	r.unwritten = r.unwritten && !unwritten
	r.sighted = r.sighted[len(sighted):]
	l.mu.Unlock()
	if !rec.released() {
		return nil, errNoTombstone
	}
	return rec, nil
}

func storeHold(err error) *hold {
	if err == nil {
		return nil
	}
	return &hold{why: "using the store", err: err, final: errors.Is(err, errNoTombstone) || isRecordError(err)}
}

// errNotDeleted stands for the result of a Delete that was not called, or panicked.
var errNotDeleted = errors.New("not deleted")

// deleteAll deletes targets, as many at once as there are free slots.
func (l *Ledger) deleteAll(ctx context.Context, r *release, k Kind, targets []Resource) []refusal {
	errs := make([]error, len(targets))
	var wg sync.WaitGroup
	for i, target := range targets {
		errs[i] = errNotDeleted
		if ctx.Err() != nil {
			continue // and keep the word of what was cut short
		}
		l.doing(r, "waiting for a turn to delete")
		if l.slots.Acquire(ctx, 1) != nil {
			continue
		}
		l.doing(r, "deleting "+k.Name)
		remove := func(ctx context.Context) {
			defer l.slots.Release(1)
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
			l.slots.Release(1)
		}
	}
	wg.Wait()

	var refusals []refusal
	for i, err := range errs {
		if inUse := errors.Is(err, ErrInUse); inUse || err != nil && !errors.Is(err, ErrNotFound) {
			refusals = append(refusals, refusal{targets[i], err, inUse})
		}
	}
	return refusals
}

// doing notes the call that r is about to make, so that one which hangs shows in
// the report.
func (l *Ledger) doing(r *release, what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.doing, r.doingFrom = what, time.Now()
}
