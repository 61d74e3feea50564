package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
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
// loop can call it on each round, with a context however short, until it returns nil,
// provided that the rounds are less than [Config.Retain] apart, and less than a day if
// the context is too short to read the store. After that, each call lists once more and
// deletes whatever has appeared; if that listing fails, it is left to the sweep.
func (l *Ledger) Release(ctx context.Context, owner string) error {
	return l.releaseCall(ctx, owner, func(ctx context.Context) error {
		for {
			if err := l.release(ctx, owner); !errs.Is(err, errNoTombstone) {
				return err
			}
		}
	})
}

// TryRelease is [Ledger.Release] for a reconciler that has other work to do. It stores
// the release, and returns [ErrPending] until that has finished in the background. So
// ErrPending also says that the release will survive a crash.
func (l *Ledger) TryRelease(ctx context.Context, owner string) error {
	return l.releaseCall(ctx, owner, func(ctx context.Context) error {
		rec, found, err := l.beginRelease(ctx, owner, false)
		if rec == nil {
			return err
		}
		var state status
		var last error
		l.startRelease(owner, rec, func(r *release) {
			l.addAppeared(r, found)
			r.polled, state, last = true, r.status, r.lastErr
		})
		at := time.Now()
		left := max(rec.timeLeft(l.cfg.Kinds, now()), state.next.Sub(at))
		if state.activity != "" { // a step that has lasted may well last as long again
			left = max(left, min(at.Sub(state.activitySince), 30*time.Second))
		}
		// The last pass starts at that time at the earliest, and takes a little itself.
		return pending(left+min(l.longestSettle()/10, time.Second), state.text(at), last)
	})
}

func (l *Ledger) longestSettle() (longest time.Duration) {
	for _, k := range l.kinds {
		longest = max(longest, k.Settle)
	}
	return longest
}

func (l *Ledger) releaseCall(ctx context.Context, owner string, body func(context.Context) error) error {
	err := l.call(ctx, func(ctx context.Context) error {
		if owner == "" {
			return errEmptyOwner
		}
		return body(ctx)
	})
	if err != nil {
		return fmt.Errorf("ledger %q: release %q: %w", l.cfg.ID, owner, err)
	}
	return nil
}

// errNoTombstone ends the work for an owner that is not released: its retirements are
// done, or its tombstone was not written, or was lost with the store. Only a caller of
// Release may write it again.
var errNoTombstone = errors.New("no tombstone")

// A finishedRelease is the result of a release that its caller did not wait for. It
// answers a later call whose context is too short to read the store.
type finishedRelease struct {
	at     time.Time
	listed bool // it ended with a listing, and no caller has been told
}

const (
	finishedFor = 24 * time.Hour // how long a finishedRelease is kept, unless Retain is shorter
	listedFor   = time.Minute    // how long its listing saves TryRelease another
)

// beginRelease writes the tombstone. If there is anything to wait for it returns the
// record, and whatever has appeared since an earlier release finished.
func (l *Ledger) beginRelease(ctx context.Context, owner string, alwaysList bool) (rec *record, found []Resource, err error) {
	defer l.showCall(ctx).End()
	rec, err = l.newAccessor(l.releaseQueue, owner).update(ctx, func(rec *record) { rec.release(now()) })
	if isRecordError(err) {
		return nil, nil, err
	}
	if err != nil {
		return nil, nil, l.releaseUnconfirmed(ctx, owner, err)
	}

	l.mu.Lock()
	for _, it := range rec.Items {
		delete(l.missing, string(it.Token))
	}
	r, last := l.releases[owner], l.finished[owner]
	if last.listed {
		l.finished[owner] = finishedRelease{at: last.at}
	}
	reopening := r != nil && len(r.unrecorded) > 0
	l.mu.Unlock()
	switch {
	case !rec.finished() || reopening:
		return rec, nil, nil
	case last.listed && !alwaysList && time.Since(last.at) < listedFor:
		return nil, nil, nil
	}
	if found = l.relist(ctx, rec); len(found) == 0 {
		return nil, nil, nil
	}
	return rec, found, nil
}

// releaseUnconfirmed follows a failure to write the tombstone, which may have been
// written all the same. If it only timed out it is retried in the background, since
// callers take that error to mean that deletion continues.
func (l *Ledger) releaseUnconfirmed(ctx context.Context, owner string, err error) error {
	outOfTime := ctx.Err() != nil && l.ctx.Err() == nil
	timedOut := ctx.Err() != nil || errs.Is(err, context.DeadlineExceeded)
	l.startRelease(owner, nil, func(r *release) {
		if !r.tombstoned && !r.tombstonePending {
			l.hurry(r)
		}
		r.tombstonePending, r.polled = r.tombstonePending || timedOut, true
		if _, finished := l.finished[owner]; finished && outOfTime {
			err = nil
		}
	})
	return err
}

// addAppeared has r record resources that were listed outside its passes. It is called
// with l.mu held.
func (l *Ledger) addAppeared(r *release, found []Resource) {
	if len(found) > 0 {
		r.addListed(found)
		delete(l.finished, r.owner)
	}
}

func (l *Ledger) release(ctx context.Context, owner string) error {
	rec, found, err := l.beginRelease(ctx, owner, true)
	if rec == nil {
		return err
	}
	wait := lifecycle.BeginWait(ctx, time.Now(), l.waitText(owner, "starting"))
	defer wait.End()
	var state status
	r := l.startRelease(owner, rec, func(r *release) {
		l.addAppeared(r, found)
		if r.done == nil {
			r.done = make(chan struct{})
		}
		r.waits, state = append(r.waits, wait), r.status
	})
	if state.why != "" {
		wait.Set(l.waitText(owner, state.text(time.Now())))
		wait.SetNext(state.next)
	}
	select {
	case <-r.done:
	case <-ctx.Done():
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if pause.Closed(r.done) {
		return r.err
	}
	r.polled = true
	r.waits = slices.DeleteFunc(r.waits, func(w *lifecycle.Wait) bool { return w == wait })
	return &unfinishedError{&retry.Error{
		What: "deletion", Attempts: r.passes, Elapsed: max(time.Since(rec.Released), 0),
		Reason: r.text(time.Now()), Last: r.lastErr, Cause: ctx.Err(),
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
func (l *Ledger) relist(ctx context.Context, rec *record) (found []Resource) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, k := range slices.Backward(l.kinds) {
		found = append(found, l.listingFor(ctx, rec, l.list(ctx, k, string(rec.Owner))).found...)
	}
	return found
}
