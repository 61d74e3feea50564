package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry/ledger/internal/errtree"
)

// A pass is one round of a release: it reads the record, lists, records what it saw,
// and deletes.
type pass struct {
	*Ledger
	r      *release
	access *recordAccessor

	trusted   bool // it relied on a shared listing
	unchecked bool // it could not tell whether a shared listing is whole
}

func (l *Ledger) newPass(r *release) *pass {
	return &pass{Ledger: l, r: r, access: l.newAccessor(l.releaseQueue, r.owner)}
}

// run returns what blocks the release, or nil if it is finished. Any shared listings
// are in the order of the kinds, and started after the release's last step.
func (p *pass) run(ctx context.Context, shared []*listResult) *blocker {
	before := p.r.before
	rec, b := p.readRecord(ctx)
	if rec == nil {
		return b
	}
	if shared == nil || p.r.listsAlone {
		before, shared = p.r.before, nil
	}
	listings := p.listKinds(ctx, rec, shared)
	deletions := rec.deletions(p.cfg.Kinds, listings)

	rec, err := p.recordListings(ctx, rec, deletions, before)
	if err != nil || !rec.deleting() { // another replica may have finished it
		b = storeBlocker(rec, err)
	} else {
		b = p.deleteAndFinish(ctx, rec, deletions)
	}
	for _, l := range listings {
		if b != nil {
			b.floor = max(b.floor, errs.LongestDelay(l.err))
		}
	}
	return b
}

// readRecord writes the release's pending tombstone and listed resources to the record,
// and returns that if it has anything to delete. Otherwise it says why not.
func (p *pass) readRecord(ctx context.Context) (*record, *blocker) {
	r := p.r
	p.mu.Lock()
	pending, unrecorded := r.tombstonePending, r.unrecorded
	if r.hurried {
		r.hurried, r.pace = false, pace{}
	}
	r.activity, r.activitySince = "reading the record", time.Now()
	p.mu.Unlock()

	rec, err := p.access.update(ctx, func(rec *record) {
		if pending {
			rec.release(now())
		}
		rec.recordToDelete(unrecorded, now())
	})
	if err != nil {
		return nil, storeBlocker(nil, err)
	}

	r.before = rec.checkpoints()
	p.mu.Lock()
	defer p.mu.Unlock()
	r.tombstonePending = r.tombstonePending && !pending
	if !rec.released() && (r.tombstoned || r.tombstonePending) {
		r.hurried = true // a Release came during the read, or the tombstone is lost: read again
	}
	r.tombstoned, r.retiring = rec.released(), !rec.released()
	r.unrecorded = r.unrecorded[len(unrecorded):]
	if !rec.deleting() {
		return nil, storeBlocker(rec, nil)
	}
	r.since = rec.deletingSince(r.since)
	delete(p.finished, r.owner)
	return rec, nil
}

// storeBlocker returns the blocker after a use of the store, which gave rec or err.
func storeBlocker(rec *record, err error) *blocker {
	switch {
	case err != nil:
		return &blocker{why: "using the store", err: err, final: isRecordError(err)}
	case rec.deleting():
		return &blocker{why: "the record changed during the last pass"}
	case !rec.released():
		return &blocker{err: errNoTombstone, final: true}
	}
	return nil
}

// listKinds returns the owner's listing of each kind that rec is deleting.
func (p *pass) listKinds(ctx context.Context, rec *record, shared []*listResult) []listing {
	p.setActivity(&p.r.status, "listing")
	listings := make([]listing, len(p.kinds))
	for i, k := range slices.Backward(p.kinds) {
		switch {
		case !rec.deletes(k.Name):
		case shared == nil || shared[i] == nil || p.isPartial(k):
			listings[i], p.unchecked = p.listingFor(ctx, rec, p.list(ctx, k, p.r.owner)), true
		default:
			listings[i] = p.checkedListing(ctx, k, rec, shared[i])
		}
	}
	p.r.listChecked = p.r.listChecked || !p.unchecked
	return listings
}

// recordListings stores what was listed before it is deleted, so that a crash cannot
// leave a wait running that should have been restarted.
func (p *pass) recordListings(ctx context.Context, read *record, deletions []deletion, before []checkpoint) (*record, error) {
	apply := func(rec *record) {
		for _, d := range deletions {
			rec.applyListings(d, before, now())
		}
	}
	rec := read.clone()
	if apply(rec); rec.equal(read) {
		return rec, nil
	}
	p.setActivity(&p.r.status, "writing the record")
	rec, err := p.access.update(ctx, apply)
	if err == nil {
		p.r.before = rec.checkpoints()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range deletions {
		if err != nil || rec.groupToDelete(d.token) == nil { // as when a release has taken over a retirement
			for _, l := range d.listings {
				p.r.addListed(l.found)
			}
		}
	}
	return rec, err
}

// deleteAndFinish deletes what rec has recorded, and finishes each of deletions that
// nothing blocks.
func (p *pass) deleteAndFinish(ctx context.Context, rec *record, deletions []deletion) (b *blocker) {
	failed, idle := p.deleteKinds(ctx, rec, deletions)
	var complete []string
	for _, d := range deletions {
		if g := rec.groupToDelete(d.token); g != nil {
			if found := g.findBlocker(d, failed, idle); found != nil {
				b = mostUrgent(b, found, now())
			} else {
				complete = append(complete, d.token)
			}
		}
	}
	switch {
	case len(complete) > 0 && p.trusted && p.listsDiffer.Load():
		p.r.listsAlone = true
		b = mostUrgent(b, &blocker{why: "confirming a shared listing"}, now())
	case len(complete) > 0 || b == nil:
		p.setActivity(&p.r.status, "writing the record")
		latest, err := p.access.update(ctx, func(latest *record) {
			for _, token := range complete {
				latest.finish(token, rec.groupToDelete(token), now())
			}
		})
		if err != nil || b == nil {
			b = storeBlocker(latest, err)
		}
	}
	for _, f := range failed {
		if b != nil {
			b.floor = max(b.floor, errs.LongestDelay(f.err))
		}
	}
	return b
}

// deleteKinds deletes in the reverse order of the kinds. One that fails does not stop
// those before it, which may be the reason that it fails. It also returns how long it
// is since anything changed.
func (p *pass) deleteKinds(ctx context.Context, rec *record, deletions []deletion) (failed []failedDelete, idle time.Duration) {
	var listed []Resource
	for _, k := range slices.Backward(p.kinds) {
		var targets []Resource
		for _, d := range deletions {
			// A provider that throttles the kind's List gets no Delete either.
			if i := kindIndex(d.kinds, k.Name); i >= 0 && !isThrottled(d.listings[i].err) {
				targets = append(targets, rec.targets(d, k.Name)...)
				listed = append(listed, d.listings[i].found...)
			}
		}
		failed = append(failed, p.deleteAll(ctx, k, targets)...)
	}
	return failed, p.r.pace.observe(listed, len(failed), time.Now())
}

// errNotDeleted stands for the result of a Delete that a shutdown kept from being called.
var errNotDeleted = errors.New("not deleted")

// deleteAll deletes targets concurrently, within Config.Concurrency.
func (p *pass) deleteAll(ctx context.Context, k *kindState, targets []Resource) (failed []failedDelete) {
	results := make([]error, len(targets))
	var wg sync.WaitGroup
	for i, target := range targets {
		results[i] = errNotDeleted
		if ctx.Err() != nil {
			continue // leaving the activity to say what was interrupted
		}
		p.setActivity(&p.r.status, "waiting for a turn to delete")
		if p.deleteSem.Acquire(ctx, 1) != nil {
			continue
		}
		p.setActivity(&p.r.status, "deleting "+k.Name)
		remove := func() {
			defer p.deleteSem.Release(1)
			results[i] = k.invoke(ctx, &k.deletes, func(ctx context.Context) error { return k.Delete(ctx, target) })
		}
		if i == len(targets)-1 {
			remove()
		} else {
			wg.Go(remove)
		}
	}
	wg.Wait()

	for i, err := range results {
		switch {
		case errs.Is(err, ErrInUse) && !errs.NeverClean(err):
			failed = append(failed, failedDelete{targets[i], err, cmp.Or(errs.Text(err), "no reason given")})
		case err != nil && !errtree.IsOnly(err, ErrNotFound):
			failed = append(failed, failedDelete{targets[i], err, ""})
		}
	}
	return failed
}
