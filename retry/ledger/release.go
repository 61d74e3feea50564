package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/retry"
)

// Release deletes everything of owner's, for good: an owner is never used again.
// It needs no record of the owner, since it also deletes whatever is listed.
//
// It returns nil once every kind has stayed unlisted for its Settle, every create
// has settled, and each Delete of the last pass has returned nil or
// [ErrNotFound]. Failures of List and Delete are retried without end, and show in
// the report and the log. If the store refuses the first write, Release returns
// that error, and must be called again.
//
// If ctx ends first, or has ended already, Release returns an error that wraps ctx's
// and says how far it got. Deletion continues, even after a restart once the release
// is recorded, and calling Release again does not restart the wait. So a reconcile
// loop can call it with a short context on each round, until it returns nil. After
// that, each call lists once more and deletes whatever has appeared; if that listing
// fails, it is left to the sweep.
func (l *Ledger) Release(ctx context.Context, owner string) error {
	err := l.call(ctx, func(ctx context.Context) error {
		if owner == "" {
			return errEmptyOwner
		}
		for {
			if err := l.release(ctx, owner); !errors.Is(err, errNoTombstone) {
				return err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("ledger %q: release %q: %w", l.cfg.ID, owner, err)
	}
	return nil
}

// errNoTombstone ends a release whose tombstone was not written, or was lost with
// the store. Only a caller of Release may write it again.
var errNoTombstone = errors.New("no tombstone")

func (l *Ledger) release(ctx context.Context, owner string) error {
	rec, err := l.newAccessor(l.releaseQueue, owner).update(ctx, func(rec *record) { rec.release(now()) })
	if isRecordError(err) {
		return err
	}
	if err != nil {
		// The tombstone may have been written. If the write only timed out, retry it in
		// the background, since callers take that error to mean that deletion continues.
		timedOut := ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)
		l.startRelease(owner, func(r *release) { r.tombstonePending = r.tombstonePending || timedOut })
		return err
	}
	var found []Resource
	if rec.finished() && !l.isReleasing(owner) {
		if found = l.relist(ctx, rec); len(found) == 0 {
			return nil
		}
	}
	r := l.startRelease(owner, func(r *release) { r.unrecorded = append(r.unrecorded, found...) })
	defer lifecycle.BeginWait(ctx, time.Now(), fmt.Sprintf("waiting for ledger %q to release %q", l.cfg.ID, owner)).End()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return &unfinishedError{&retry.Error{
		What: "deletion", Attempts: r.passes, Elapsed: time.Since(rec.Released),
		Reason: releaseStatus{why: r.reason(time.Now()), failure: r.failure}.text(), Last: r.failure, Cause: ctx.Err(),
	}}
}

// An unfinishedError rewords a retry.Error, which would say that it gave up.
type unfinishedError struct{ err *retry.Error }

func (e *unfinishedError) Unwrap() error { return e.err }

func (e *unfinishedError) Error() string {
	return fmt.Sprintf("not finished after %v (%v): %s", e.err.Elapsed.Round(time.Millisecond), e.err.Cause, e.err.Reason)
}

// relist lists for an owner whose release has finished, in case a resource has
// appeared since. If List is slow or fails, the release stays finished, and the
// sweep checks later.
func (l *Ledger) relist(ctx context.Context, rec *record) []Resource {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, found := listingsOf(rec, l.listKinds(ctx, string(rec.Owner)))
	return found
}
